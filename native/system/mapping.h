/* Mappings, and writing their pages out. A call that fails returns -1 or NULL, with errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/types.h>

/* Asks for a mapping on which flushing cache lines is enough to make stores durable. Only DAX grants it. */
enum { SYNCHRONOUS_MAP_FLAGS = MAP_SHARED_VALIDATE | MAP_SYNC };

/* Maps the file synchronously if the kernel allows that, and otherwise in the usual way. */
char *map_shared(int descriptor, size_t length, bool writable, bool *synchronous);
char *map_private(size_t length); /* new memory */
char *map_private_huge(size_t length, size_t huge); /* asks for huge pages for the first `huge` bytes */
void unmap(char *start, size_t length);

/* Writes out the pages that hold the range, and waits for them. */
int sync_pages(char *start, size_t length);

/* Takes the write faults of the pages that hold the range. It fails where a store would raise SIGBUS. */
int populate_pages(char *start, size_t length);

/* Starts writing out a range of the file, without waiting. It is a hint: sync_pages reports any error. */
void start_writing_pages(int descriptor, off_t offset, off_t length);
