#include "base/json.h"

#define JSMN_STATIC
#define JSMN_STRICT
#define JSMN_PARENT_LINKS
#include <jsmn.h>
/* jsmn has checked the escapes. One for a character that is not ASCII stays as it is spelt. */
static void unescape(char *text)
{
	static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
	char *to = text;

	while (*text) {
		const char *letter = *text == '\\' ? strchr(letters, text[1]) : NULL;
		long code = strncmp(text, "\\u00", 4) == 0
				    ? strtol((char[]){ text[4], text[5], '\0' }, NULL, 16)
				    : 0;

		if (letter) {
			*to++ = meanings[letter - letters];
			text += 2;
		} else if (code > 0 && code <= SCHAR_MAX) {
			*to++ = (char)code;
			text += strlen("\\u0000");
		} else {
			*to++ = *text++;
		}
	}
	*to = '\0';
}

static enum json_type type_of(const jsmntok_t *token)
{
	if (token->type == JSMN_OBJECT)
		return JSON_OBJECT;
	if (token->type == JSMN_ARRAY)
		return JSON_ARRAY;
	return token->type == JSMN_STRING ? JSON_STRING : JSON_OTHER;
}

int json_parse(const char *text, size_t size, struct arena *arena, const struct json **result)
{
	AUTO_FREE jsmntok_t *tokens = NULL;
	struct json *values;
	jsmn_parser parser;
	int count;

	jsmn_init(&parser);
	count = jsmn_parse(&parser, text, size, NULL, 0);
	if (count < 1)
		return -EBADMSG;
	tokens = calloc(count, sizeof(*tokens));
	values = arena_alloc(arena, count * sizeof(*values));
	if (!tokens || !values)
		return -ENOMEM;
	jsmn_init(&parser);
	if (jsmn_parse(&parser, text, size, tokens, count) != count)
		return -EBADMSG;
	/* Backwards, since each value goes to the front of its parent's list. */
	for (int i = count - 1; i >= 0; i--) {
		const jsmntok_t *token = &tokens[i];
		char *string = NULL;

		if (i > 0 && token->parent < 0)
			return -EBADMSG;
		if (token->type == JSMN_STRING) {
			string = arena_copy(arena, text + token->start, token->end - token->start);
			if (!string)
				return -ENOMEM;
			unescape(string);
		}
		values[i].type = type_of(token);
		values[i].text = string;
		if (i > 0) {
			values[i].next = values[token->parent].first;
			values[token->parent].first = &values[i];
		}
	}
	*result = values;
	return 0;
}

const struct json *json_member(const struct json *object, const char *key)
{
	if (!object || object->type != JSON_OBJECT)
		return NULL;
	for (const struct json *member = object->first; member; member = member->next)
		if (member->text && strcmp(member->text, key) == 0)
			return member->first;
	return NULL;
}

const char *json_string(const struct json *value)
{
	return value ? value->text : NULL;
}

const struct json *json_first(const struct json *array)
{
	return array && array->type == JSON_ARRAY ? array->first : NULL;
}
