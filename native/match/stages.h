/* The inside of a matcher, which the binding fills in. Each stage is optional. The last one present decides,
 * and those before it only rule records out. */
#pragma once

#include "literals.h"
#include "nfa.h"
#include "pcre2.h"

struct matcher {
    uint8_t terminator;
    int crlf; /* a carriage return that ends a record is not searched */
    alphabet letters;
    literals strings;  /* present if it has `bytes` */
    nfa program;       /* present if it has a `size` */
    backtracker pcre2; /* present if it has `code` */
};

/* Frees what the stages hold, even if they were only partly built. */
void matcher_clear(matcher *self);
