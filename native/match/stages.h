/* The inside of a matcher, which the binding fills in. Each stage is optional. The last one present decides,
 * and those before it only rule text out. */
#pragma once

#include "backreferences.h"
#include "bit_streams.h"
#include "literals.h"
#include "nfa.h"
#include "pcre2.h"

enum { SPARE_STATES = 64 };

struct matcher {
    uint8_t terminator;
    int crlf; /* a carriage return that ends a record is not searched */
    alphabet letters;
    literals strings;       /* present if it has `bytes` */
    reach before_literal;   /* the binding sets only its `longest` */
    stream_program streams; /* present if it has a `size`, and then only with a program */
    nfa program;            /* present if it has a `size` */
    backtracker pcre2;      /* present if it has `code` */
    backreferences references; /* present if its program has a `size`, and then only with a `program` */
    match_state **spares;   /* states that threads have given back, with all that they have learnt */
};

/* Completes a matcher whose stages are prepared. False when out of memory. */
bool matcher_prepare(matcher *self);

/* Frees what the stages hold, even if they were only partly built. */
void matcher_clear(matcher *self);
