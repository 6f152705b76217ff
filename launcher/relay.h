#pragma once

#include "server.h"

/* Act on the server's frames, and fill in the rest of `answer`. */
enum outcome relay_answer(int connection);
