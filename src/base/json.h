/* Reading JSON. Each lookup takes NULL, and gives NULL for what is missing or of another type. */
#pragma once

#include "base/arena.h"

enum json_type {
	JSON_OTHER, /* a number, true, false or null */
	JSON_STRING,
	JSON_ARRAY,
	JSON_OBJECT,
};

/* An object's children are its keys, and the one child of a key is its value. */
struct json {
	enum json_type type;
	const char *text; /* of a string, with its escapes undone */
	const struct json *first, *next;
};

/* The result is in the arena. Returns 0, -EBADMSG or -ENOMEM. */
int json_parse(const char *text, size_t size, struct arena *arena, const struct json **result);

const struct json *json_member(const struct json *object, const char *key);
const char *json_string(const struct json *value);
const struct json *json_first(const struct json *array);

#define json_text(object, key) json_string(json_member(object, key))
#define json_each(item, array)                                                                     \
	for (const struct json *item = json_first(array); item; item = item->next)
