/* The bytes of one extracted file. */
#pragma once

#include "source/node.h"

/* Gives the name to the spool itself, if that holds just this file. Returns its descriptor, which
 * is borrowed, or a negative errno. */
int data_name_spool(const struct node *node, int folder, const char *leaf);
/* Into an empty file, by cloning where that saves anything. `label` is for messages. */
int data_write(const struct node *node, int fd, const char *label, struct error *err);
