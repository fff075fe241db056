/* The bytes of one extracted file. */
#pragma once

#include "source/node.h"

/* Into an empty file, by cloning where that saves anything. `label` is for messages. */
int data_write(const struct node *node, int fd, const char *label, struct error *err);
