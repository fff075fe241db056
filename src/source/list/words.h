/* A line of a list into words, and a word into a name or a location. */
#pragma once

#include "source/list/parse.h"

struct word {
	char *text;
	bool was_quoted;
};

typedef ARRAY(struct word) word_array;

/* Splits `line` in place; `words` has room for half its length, plus one. NULL, or a problem. */
const char *list_split(char *line, enum list_syntax syntax, word_array *words);

/* Expands each ${VAR} that is set; *unset is the first other, or NULL. NULL, or a problem. */
const char *list_expand_name(const struct list_text *list, const char *word,
			     char name[LIST_LINE_MAX + 1], const char **unset);

/* Expands each ${VAR}. One that is not set is an error, or nothing in the kernel's syntax. */
int list_expand(const struct list_text *list, const char *word, char location[PATH_MAX],
		struct error *err);
