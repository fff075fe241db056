/* Users' text on its way to a terminal or into JSON, and numbers to and from text. */
#pragma once

#include <stdio.h>

#include "base/scope.h"

/* Backslashes, control characters and bytes that are not UTF-8 become C escapes. */
void text_put_escaped(FILE *out, const char *text);
/* Whether `text` is UTF-8 without control characters. */
bool text_is_printable(const char *text);
/* A quoted JSON string. A byte that is not UTF-8 becomes U+DC80 to U+DCFF, as in Python. */
void text_put_json(FILE *out, const char *text);

/* The whole of `text` as digits of base 8 or 10, and at most `max`. */
bool text_to_number(const char *text, unsigned base, uint64_t max, uint64_t *number);
/* A decimal number with an optional K, M or G, which may be followed by "iB". */
bool text_to_size(const char *text, uint64_t *size);

struct size_text {
	char text[16];
};
/* Such as "512 B" or "1.5 MiB". */
struct size_text text_of_size(uint64_t size);

/* For qsort(), of pointers to strings. */
int text_compare(const void *a, const void *b);
bool text_starts_with(const char *text, const char *prefix);
/* The size of the UTF-8 byte order mark that `text` begins with, or 0. */
size_t text_bom_size(const char *text);

/* A new string, or NULL without memory. */
char *text_join(const char *head, const char *tail);

#define RANDOM_DIGITS 24

/* Writes RANDOM_DIGITS unpredictable hex digits and a NUL. Sets errno and returns it, negated. */
int text_put_random(char *text);
/* Whether text_put_random() may have written `text`. */
bool text_is_random(const char *text);
