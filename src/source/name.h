/* The names that a source may give to entries. */
#pragma once

/* Drops leading, doubled and trailing slashes and "." components, in place. Returns NULL, or what
 * is wrong. */
const char *name_normalise(char *name);
