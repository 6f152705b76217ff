/* The checksum that covers everything read from a pool. It detects damage, not forgery. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t checksum(const void *bytes, size_t length);
