/*
 * Trying each pattern on each name takes the product of their numbers. So a pattern is filed under
 * a key for some literal text that all its matches contain: either its whole literal start, or a
 * piece of up to eight bytes from anywhere. One pass over a name yields all the keys that it
 * contains, and fnmatch() decides about the patterns under those. For example, "etc/x*" is filed
 * under the start "etc/x", and "*.ko" under the piece ".ko". Keys that collide cost only time.
 */
#include "source/globs.h"

#include <fnmatch.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "base/path.h"
#include "base/table.h"
#include "base/text.h"

#define PIECE_MAX sizeof(uint64_t)
/* Up to this many patterns, trying them all is faster than looking for keys. */
#define FEW_PATTERNS 8
/* The key of the empty start, which every name has. */
#define KEY_OF_ALL 0

struct glob {
	const char *text;
	bool is_for_folders;
	atomic_bool has_matched;
	struct glob *next; /* under the same key */
	size_t load;       /* in the first under a key: how many there are */
};

struct glob_index {
	struct table by_key;
	unsigned key_sizes; /* a bit for each size of piece that is in use, and bit 0 for starts */
};

struct globs {
	/* A pattern with a slash is for whole paths, and one without for their last components. */
	struct glob_index paths, names;
	bool has_keys;
	struct arena arena;
	struct glob all[];
};

static uint64_t start_key(uint64_t shorter, char next)
{
	return (shorter + (unsigned char)next) * 0x9e3779b97f4a7c15ULL;
}

static uint64_t piece_key(const char *text, size_t size)
{
	uint64_t key = 0;

	memcpy(&key, text, size);
	return key;
}

static size_t load_of(const struct glob_index *index, uint64_t key)
{
	const struct glob *first = table_find(&index->by_key, key, NULL, NULL);

	return first ? first->load : 0;
}

/*
 * The length of the wildcard, escape or class at `start`. A class that is not closed, or that has a
 * [ other than in a name such as [:digit:], takes the rest of the pattern, which costs only time.
 */
static size_t special_length(const char *start)
{
	const char *at = start + 1;

	if (*start != '[')
		return 1 + (*start == '\\' && *at);
	at += *at == '!' || *at == '^';
	for (at += *at == ']'; *at != ']'; at++) {
		size_t name =
			text_starts_with(at, "[:") ? strspn(at + 2, "abcdeghiklmnoprstuwx") : 0;

		if (name > 0 && text_starts_with(at + 2 + name, ":]"))
			at += name + 3;
		else if (*at == '\\' && at[1])
			at++;
		else if (!*at || *at == '[')
			return strlen(start);
	}
	return at + 1 - start;
}

/* Takes the key with the fewest patterns. */
static uint64_t choose_key(struct glob_index *index, const char *text)
{
	size_t run, chosen_size = 0, least = SIZE_MAX;
	uint64_t chosen = KEY_OF_ALL;

	for (const char *at = text; !strchr("*?[\\", *at); at++)
		chosen = start_key(chosen, *at);
	if (chosen != KEY_OF_ALL)
		least = load_of(index, chosen);
	for (const char *at = text; least > 0 && *at; at += run ?: special_length(at)) {
		size_t size;

		run = strcspn(at, "*?[\\");
		size = MIN(run, PIECE_MAX);
		for (size_t i = 0; size > 0 && i + size <= run; i++) {
			size_t load = load_of(index, piece_key(at + i, size));

			if (load < least) {
				least = load;
				chosen = piece_key(at + i, size);
				chosen_size = size;
			}
		}
	}
	index->key_sizes |= 1U << chosen_size;
	return chosen;
}

static int add_glob(struct globs *globs, struct glob *glob, const char *pattern)
{
	size_t length = strlen(pattern);
	struct glob_index *index;
	struct glob *first;
	uint64_t key;

	glob->is_for_folders = length > 1 && pattern[length - 1] == '/';
	pattern = arena_copy(&globs->arena, pattern, length - glob->is_for_folders);
	if (!pattern)
		return -ENOMEM;
	index = strchr(pattern, '/') ? &globs->paths : &globs->names;
	pattern += text_starts_with(pattern, "./");
	glob->text = pattern + strspn(pattern, "/");
	key = globs->has_keys ? choose_key(index, glob->text) : KEY_OF_ALL;
	first = table_find(&index->by_key, key, NULL, NULL);
	if (!first) {
		glob->load = 1;
		return table_add(&index->by_key, key, glob);
	}
	glob->next = first->next;
	first->next = glob;
	first->load++;
	return 0;
}

struct globs *globs_new(const string_array *patterns)
{
	AUTO(globs)
	struct globs *globs = calloc(1, sizeof(*globs) + patterns->count * sizeof(struct glob));

	if (!globs)
		return NULL;
	globs->has_keys = patterns->count > FEW_PATTERNS;
	for (size_t i = 0; i < patterns->count; i++)
		if (add_glob(globs, &globs->all[i], patterns->items[i]) < 0)
			return NULL;
	return TAKE(globs);
}

void globs_free(struct globs *globs)
{
	if (!globs)
		return;
	table_cleanup(&globs->paths.by_key);
	table_cleanup(&globs->names.by_key);
	arena_cleanup(&globs->arena);
	free(globs);
}

struct query {
	const char *text;
	const char *folder; /* what the patterns for folders see instead; NULL if nothing */
	int flags;          /* for fnmatch() */
};

/* Tries them all, even after a match, since each must know whether it has ever matched. */
static bool try_globs(struct glob *first, const struct query *query)
{
	bool is_matched = false;

	for (struct glob *glob = first; glob; glob = glob->next) {
		const char *text = glob->is_for_folders ? query->folder : query->text;

		if (text && fnmatch(glob->text, text, query->flags) == 0)
			glob->has_matched = is_matched = true;
	}
	return is_matched;
}

/* A long name may have a key many times. Without memory for `tried`, the work is only repeated. */
static bool try_key(const struct glob_index *index, uint64_t key, const struct query *query,
		    struct table *tried)
{
	struct glob *first = table_find(&index->by_key, key, NULL, NULL);

	if (!first || set_has(tried, key))
		return false;
	set_add(tried, key);
	return try_globs(first, query);
}

static bool search(const struct glob_index *index, struct query query)
{
	bool is_matched = try_globs(table_find(&index->by_key, KEY_OF_ALL, NULL, NULL), &query);
	AUTO(table) struct table tried = { 0 };
	uint64_t start = KEY_OF_ALL;

	for (size_t end = 1; index->key_sizes && query.text[end - 1]; end++) {
		start = start_key(start, query.text[end - 1]);
		is_matched |= try_key(index, start, &query, &tried);
		for (size_t size = 1; size <= MIN(end, PIECE_MAX); size++)
			if (index->key_sizes & 1U << size)
				is_matched |=
					try_key(index, piece_key(query.text + end - size, size),
						&query, &tried);
	}
	return is_matched;
}

static bool match_one(const struct glob_index *index, const char *text, bool is_folder)
{
	return search(index, (struct query){ .text = text, .folder = is_folder ? text : NULL });
}

bool globs_match(struct globs *globs, const char *path, bool is_folder)
{
	bool is_matched = match_one(&globs->paths, path, is_folder);

	return match_one(&globs->names, path_name(path), is_folder) || is_matched;
}

bool globs_match_whole(struct globs *globs, const char *path, bool is_folder)
{
	/* With this flag, one call of fnmatch() tries all the folders above as well. */
	struct query whole = { .text = path, .flags = FNM_LEADING_DIR };
	const char *name = path_name(path);
	char above[PATH_MAX], *rest = NULL;
	bool is_matched;

	if (name > path) {
		*(char *)mempcpy(above, path, name - path - 1) = '\0';
		rest = above;
	}
	whole.folder = is_folder ? path : rest;
	is_matched = search(&globs->paths, whole);
	while (rest && globs->names.by_key.count > 0)
		is_matched |= match_one(&globs->names, strsep(&rest, "/"), true);
	return match_one(&globs->names, name, is_folder) || is_matched;
}

bool globs_has_matched(const struct globs *globs, size_t index)
{
	return globs->all[index].has_matched;
}
