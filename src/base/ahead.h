/* A thread that makes the bytes of a stream a little before one reader needs them. */
#pragma once

#include "base/error.h"

/* Fills some of `room`, and lowers *size to that, which is 0 only at the end. */
typedef int (*produce_fn)(void *context, char *room, size_t *size, struct error *err);

struct ahead;

/* NULL if there can be no such thread. Until the end or a failure has been read, `context` is that
 * thread's. */
struct ahead *ahead_start(produce_fn produce, void *context);
/* As produce_fn. */
int ahead_read(struct ahead *ahead, char *room, size_t *size, struct error *err);
void ahead_stop(struct ahead *ahead);
