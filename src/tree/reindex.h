/* The module indexes that were made for a tree. Immutable, and shared with later trees. */
#pragma once

struct module_indexes;

/* These accept NULL. */
struct module_indexes *module_indexes_hold(struct module_indexes *indexes);
void module_indexes_release(struct module_indexes *indexes);
