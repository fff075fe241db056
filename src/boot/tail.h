/* Debian's unmkinitramfs fails on an image with nothing compressed, so stage ends one with this. */
#pragma once

#include "source/node.h"

/* An empty archive, gzipped. The node is static. */
const struct node *tail_node(void);
