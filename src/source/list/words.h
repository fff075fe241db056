/* The lowest level of a list: a line into words, and a word into a name or a location. */
#pragma once

#include "source/list/parse.h"

/* Each of these returns NULL, or what is wrong. */

/* Splits `line` in place. `words` must have room for half its length, plus one. */
const char *list_split(char *line, enum list_syntax syntax, string_array *words);
/* Drops leading, doubled and trailing slashes and "." components, in place. */
const char *list_normalise(char *name);

/* Expands each ${VAR}. */
int list_expand(const char *word, enum list_syntax syntax, char location[PATH_MAX],
		struct error *err);
