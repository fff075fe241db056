#include "program/dlopen_note.h"

#include <string.h>

#define JSMN_STATIC
#define JSMN_PARENT_LINKS
#include <jsmn.h>

#define NOTE_SIZE_MAX (64 * KIB)

struct note {
	const char *json;
	const jsmntok_t *tokens;
	int count;
};

static bool is_string(const struct note *note, int at, const char *text)
{
	const jsmntok_t *token = &note->tokens[at];

	return token->type == JSMN_STRING && (size_t)(token->end - token->start) == strlen(text) &&
	       memcmp(note->json + token->start, text, strlen(text)) == 0;
}

static bool is_inside(const struct note *note, int at, int outer)
{
	return at < note->count && note->tokens[at].start < note->tokens[outer].end;
}

/* The index of the value, or 0. */
static int member_of(const struct note *note, int object, const char *key)
{
	for (int at = object + 1; is_inside(note, at + 1, object); at++)
		if (note->tokens[at].parent == object && is_string(note, at, key))
			return at + 1;
	return 0;
}

static int read_entry(const struct note *note, int object, struct arena *arena,
		      const struct needed ***end)
{
	int priority = member_of(note, object, "priority"),
	    names = member_of(note, object, "soname");
	const struct needed **place = *end;

	if (!priority || !is_string(note, priority, "required"))
		return 0;
	if (!names || note->tokens[names].type != JSMN_ARRAY || note->tokens[names].size == 0)
		return -ENOEXEC;
	for (int at = names + 1; is_inside(note, at, names); at++) {
		const jsmntok_t *token = &note->tokens[at];
		struct needed *needed = arena_new(arena, struct needed);

		if (token->type != JSMN_STRING || token->end == token->start)
			return -ENOEXEC;
		if (!needed || !(needed->name = arena_copy(arena, note->json + token->start,
							   token->end - token->start)))
			return -ENOMEM;
		if (at == names + 1)
			*end = &needed->next;
		*place = needed;
		place = &needed->alternative;
	}
	return 0;
}

int dlopen_note_read(const char *json, size_t size, struct arena *arena, const struct needed ***end)
{
	AUTO_FREE jsmntok_t *tokens = NULL;
	struct note note = { .json = json };
	jsmn_parser parser;
	int r = 0;

	if (size == 0 || size > NOTE_SIZE_MAX)
		return -ENOEXEC;
	note.tokens = tokens = calloc(size, sizeof(*tokens));
	if (!tokens)
		return -ENOMEM;
	jsmn_init(&parser);
	note.count = jsmn_parse(&parser, json, size, tokens, size);
	if (note.count < 1 || tokens[0].type != JSMN_ARRAY)
		return -ENOEXEC;
	for (int at = 1; r == 0 && at < note.count; at++)
		if (tokens[at].parent == 0 && tokens[at].type == JSMN_OBJECT)
			r = read_entry(&note, at, arena, end);
	return r;
}
