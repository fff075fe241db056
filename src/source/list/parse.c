#include "source/list/parse.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/text.h"
#include "format/newc.h"
#include "source/list/words.h"
#include "source/node.h"

/* What the kernel's device numbers can hold. */
#define MAJOR_MAX 0xfff
#define MINOR_MAX 0xfffff

static const struct keyword {
	const char *word;
	mode_t type; /* 0 for `tree` */
	size_t fields;
	const char *usage;
} keywords[] = {
	{ "file", S_IFREG, 5, "NAME LOCATION MODE UID GID [NAME...]" },
	{ "dir", S_IFDIR, 4, "NAME MODE UID GID" },
	{ "nod", S_IFCHR, 7, "NAME MODE UID GID b|c MAJOR MINOR" },
	{ "slink", S_IFLNK, 5, "NAME TARGET MODE UID GID" },
	{ "pipe", S_IFIFO, 4, "NAME MODE UID GID" },
	{ "sock", S_IFSOCK, 4, "NAME MODE UID GID" },
	{ "tree", 0, 2, "NAME LOCATION [UID GID]" },
};

static const char *const want_keywords[] = {
	[WANT_PACKAGE] = "package", [WANT_PROGRAM] = "program",   [WANT_LIBRARY] = "library",
	[WANT_MODULE] = "module",   [WANT_FIRMWARE] = "firmware",
};

struct parser {
	const struct list_text *text;
	struct list *list;
	struct error *err;
	bool native;
	word_array words;
	char *name;  /* room for a name with its variables expanded */
	size_t next; /* in `words` */
	struct list_item item;
};

void list_cleanup(struct list *list)
{
	free(list->items.items);
	free(list->layers.items);
	free(list->wants.items);
	arena_cleanup(&list->arena);
}

static const char *next_word(struct parser *parser)
{
	return parser->words.items[parser->next++].text;
}

static int keep(struct parser *parser, const char *string, const char **kept)
{
	*kept = arena_string(&parser->list->arena, string);
	return *kept ? 0 : error_memory(parser->err);
}

static int read_number(struct parser *parser, const char *field, unsigned base, uint32_t max,
		       uint32_t *value)
{
	const char *word = next_word(parser);
	/* gen_init_cpio reads with scanf(), which takes a sign and any size. */
	bool has_sign = !parser->native && (*word == '-' || *word == '+');
	uint64_t number;

	if (!text_to_number(word + has_sign, base, parser->native ? max : UINT32_MAX, &number))
		return base == 8 ? error_set(parser->err, -EINVAL,
					     "%s is '%s', not an octal number up to 7777", field,
					     word)
				 : error_set(parser->err, -EINVAL,
					     "%s is '%s', not a number up to %u", field, word, max);
	*value = *word == '-' ? -number : number;
	return 0;
}

static int read_device(struct parser *parser)
{
	const char *kind = next_word(parser);
	bool is_block = parser->native ? strcasecmp(kind, "b") == 0 : *kind == 'b';
	uint32_t major = 0, minor = 0;
	int r;

	if (parser->native ? !is_block && strcasecmp(kind, "c") != 0 : kind[1] != '\0')
		return error_set(parser->err, -EINVAL, "the device type is '%s', not b or c", kind);
	if (is_block)
		parser->item.mode |= S_IFBLK;
	r = read_number(parser, "MAJOR", 10, MAJOR_MAX, &major);
	if (r == 0)
		r = read_number(parser, "MINOR", 10, MINOR_MAX, &minor);
	parser->item.rdev = makedev(major, minor);
	return r;
}

static int read_location(struct parser *parser)
{
	char location[PATH_MAX];
	int r = list_expand(parser->text, next_word(parser), location, parser->err);

	if (r == 0 && *location == '\0')
		return error_set(parser->err, -EINVAL, "the location is empty");
	return r < 0 ? r : keep(parser, location, &parser->item.location);
}

static int read_target(struct parser *parser)
{
	bool was_quoted = parser->words.items[parser->next].was_quoted;
	const char *target = next_word(parser);

	if (parser->native && !was_quoted && strstr(target, "${"))
		diagnose_warning(
			parser->text->diagnostics, "unexpanded-variable", "",
			"%s:%u: variables are not expanded in a target; quote %s if that is meant",
			parser->text->label, parser->item.line, target);

	if (*target == '\0' || strlen(target) > NEWC_TARGET_MAX)
		return error_set(
			parser->err, -EINVAL,
			"the target is empty or over 4095 bytes; the kernel would drop it");
	return keep(parser, target, &parser->item.target);
}

/* Everything between the first name and any further ones. */
static int read_fields(struct parser *parser, mode_t type)
{
	int r = 0;

	if (type == S_IFREG || parser->item.is_tree)
		r = read_location(parser);
	else if (type == S_IFLNK)
		r = read_target(parser);
	if (r == 0 && !parser->item.is_tree)
		r = read_number(parser, "MODE", 8, ALLPERMS, &parser->item.mode);
	parser->item.mode |= type;
	parser->item.has_owner = parser->next < parser->words.count;
	if (r == 0 && parser->item.has_owner)
		r = read_number(parser, "UID", 10, UINT32_MAX - 1, &parser->item.uid);
	if (r == 0 && parser->item.has_owner)
		r = read_number(parser, "GID", 10, UINT32_MAX - 1, &parser->item.gid);
	return r == 0 && type == S_IFCHR ? read_device(parser) : r;
}

/* Quotes keep a name as it is. Returns NULL, or what is wrong. */
static const char *read_native_name(struct parser *parser, struct word word, char **name)
{
	const char *problem = NULL, *unset = NULL;

	*name = word.was_quoted ? word.text : parser->name;
	if (!word.was_quoted)
		problem = list_expand_name(parser->text, word.text, parser->name, &unset);
	if (unset)
		diagnose_warning(
			parser->text->diagnostics, "unexpanded-variable", "",
			"%s:%u: %.*s is not set, so it stays in the name as it is; set it, or "
			"quote the name",
			parser->text->label, parser->item.line, (int)strcspn(unset, "}") + 1,
			unset);
	if (!problem)
		problem = name_normalise(*name);
	if (!problem && **name == '\0' && !parser->item.is_tree && !S_ISDIR(parser->item.mode))
		return "the root can only be a dir or a tree";
	if (!problem && **name == '\0' && !parser->item.is_tree && strchr(word.text, '$'))
		diagnose_warning(
			parser->text->diagnostics, "list-sets-root", "",
			"%s:%u: %s comes to /, so this line sets the mode and owner of the root",
			parser->text->label, parser->item.line, word.text);
	return problem;
}

static int check_room(const struct parser *parser)
{
	const struct list *list = parser->list;

	if (list->items.count + list->layers.count + list->wants.count >= ENTRIES_MAX ||
	    list->arena.size > 2 * LIST_SIZE_MAX)
		return error_set(parser->err, -E2BIG, "more than %d entries, or 512 MiB of paths",
				 ENTRIES_MAX);
	return 0;
}

static int add_item(struct parser *parser, struct word word)
{
	char *name = word.text + (*word.text == '/');
	const char *problem = parser->native ? read_native_name(parser, word, &name) : NULL;
	int r;

	if (!problem && strlen(name) > NEWC_NAME_MAX)
		problem = "the name is longer than 4095 bytes; the kernel would drop it";
	if (problem)
		return error_set(parser->err, -EINVAL, "%s", problem);
	r = check_room(parser);
	if (r == 0)
		r = keep(parser, name, &parser->item.name);
	if (r == 0 && array_push(&parser->list->items, parser->item) < 0)
		return error_memory(parser->err);
	return r;
}

static bool fields_fit(const struct parser *parser, const struct keyword *keyword)
{
	size_t fields = parser->words.count - 1;

	if (keyword->type == 0)
		return fields == keyword->fields || fields == keyword->fields + 2;
	if (keyword->type == S_IFREG || !parser->native)
		return fields >= keyword->fields;
	return fields == keyword->fields;
}

static int parse_entry(struct parser *parser, const struct keyword *keyword)
{
	int r;

	if (!fields_fit(parser, keyword))
		return error_set(parser->err, -EINVAL, "expected: %s %s", keyword->word,
				 keyword->usage);
	parser->next = 2;
	parser->item.is_tree = keyword->type == 0;
	r = read_fields(parser, keyword->type);
	if (r < 0)
		return r;
	if (keyword->type != S_IFREG)
		parser->words.count = parser->next;
	parser->item.names = 1 + parser->words.count - parser->next;
	r = add_item(parser, parser->words.items[1]);
	while (r == 0 && parser->next < parser->words.count)
		r = add_item(parser, parser->words.items[parser->next++]);
	return r;
}

static const struct keyword *find_keyword(const struct parser *parser, const char *word)
{
	for (const struct keyword *keyword = keywords; keyword < keywords + COUNT_OF(keywords);
	     keyword++)
		if (parser->native ? strcasecmp(word, keyword->word) == 0
				   : keyword->type != 0 && strcmp(word, keyword->word) == 0)
			return keyword;
	return NULL;
}

/* A variable may hold several names, or none. */
static int add_wants(struct parser *parser, struct want want, struct word word)
{
	char text[PATH_MAX], *rest = text;
	const char *separators = word.was_quoted ? "" : " \t\n";
	int r = list_expand(parser->text, word.text, text, parser->err);

	if (r == 0 && word.was_quoted && *text == '\0')
		return error_set(parser->err, -EINVAL, "the name is empty");
	for (const char *name; r == 0 && (name = strsep(&rest, separators));) {
		if (*name == '\0')
			continue;
		r = check_room(parser);
		if (r == 0)
			r = keep(parser, name, &want.name);
		if (r == 0 && array_push(&parser->list->wants, want) < 0)
			return error_memory(parser->err);
	}
	return r;
}

static int parse_wants(struct parser *parser, enum want_kind kind)
{
	struct want want = { .kind = kind,
			     .is_optional = parser->item.is_optional,
			     .label = parser->text->label,
			     .line = parser->item.line };
	int r = 0;

	if (parser->words.count < 2)
		return error_set(parser->err, -EINVAL, "expected: %s NAME...", want_keywords[kind]);
	for (size_t i = 1; r == 0 && i < parser->words.count; i++)
		r = add_wants(parser, want, parser->words.items[i]);
	return r;
}

/* Its fields are those that a tree has behind its name. */
static int parse_layer(struct parser *parser)
{
	int r;

	if (parser->words.count != 2 && parser->words.count != 4)
		return error_set(parser->err, -EINVAL, "expected: layer LOCATION [UID GID]");
	parser->next = 1;
	parser->item.is_tree = true;
	r = check_room(parser) ?: read_fields(parser, 0);
	return r == 0 && array_push(&parser->list->layers, parser->item) < 0
		       ? error_memory(parser->err)
		       : r;
}

static int parse_native(struct parser *parser)
{
	word_array *words = &parser->words;
	const struct keyword *keyword;

	parser->item.is_optional = strcasecmp(words->items[0].text, "optional") == 0;
	if (parser->item.is_optional)
		memmove(words->items, words->items + 1, --words->count * sizeof(*words->items));
	if (words->count == 0)
		return error_set(parser->err, -EINVAL, "expected another line behind optional");
	for (size_t kind = 0; kind < COUNT_OF(want_keywords); kind++)
		if (strcasecmp(words->items[0].text, want_keywords[kind]) == 0)
			return parse_wants(parser, kind);
	if (strcasecmp(words->items[0].text, "layer") == 0)
		return parse_layer(parser);
	keyword = find_keyword(parser, words->items[0].text);
	if (!keyword)
		return error_set(parser->err, -EINVAL,
				 "'%.40s' is not file, dir, nod, slink, pipe, sock, tree, layer, "
				 "program, package, library, module or firmware",
				 words->items[0].text);
	return parse_entry(parser, keyword);
}

static int parse_line(struct parser *parser, char *line, unsigned number)
{
	const char *problem = list_split(line, parser->text->syntax, &parser->words);
	const struct keyword *keyword;

	parser->item = (struct list_item){ .line = number };
	if (problem)
		return error_set(parser->err, -EINVAL, "%s", problem);
	if (parser->words.count == 0 || (!parser->native && *line == '#'))
		return 0;
	if (parser->native)
		return parse_native(parser);
	keyword = find_keyword(parser, parser->words.items[0].text);
	if (keyword && parser->words.items[0].text == line && parser->words.count > 1)
		return parse_entry(parser, keyword);
	diagnose_warning(parser->text->diagnostics, "skipped-line", "",
			 "%s:%u: skipped, as gen_init_cpio skips an indented or unknown line",
			 parser->text->label, parser->item.line);
	return 0;
}

static bool is_utf16(const struct list_text *text)
{
	const char *bytes = text->bytes;

	return text->size >= 4 &&
	       (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0 ||
		(bytes[0] && !bytes[1] && bytes[2] && !bytes[3]) ||
		(!bytes[0] && bytes[1] && !bytes[2] && bytes[3]));
}

static int refuse_binary(struct error *err)
{
	error_cleanup(err);
	return error_set(err, -EINVAL, "holds a NUL byte; this is no list, initramfs, tar or UKI");
}

/* Copies the line at *from, and moves *from to the next. Native lines end in LF, CRLF or CR. */
static int take_line(const struct list_text *text, const char **from, char line[LIST_LINE_MAX + 1],
		     struct error *err)
{
	const char *end = text->bytes + text->size, *at = *from;
	bool native = text->syntax == LIST_NATIVE;
	size_t length = 0;

	for (; at < end && *at != '\n' && !(native && *at == '\r'); at++) {
		if (*at == '\0')
			return refuse_binary(err);
		if (length == LIST_LINE_MAX)
			return error_set(err, -E2BIG, "the line is longer than 64 KiB");
		line[length++] = *at;
	}
	line[length] = '\0';
	*from = at + (at < end) + (end - at >= 2 && memcmp(at, "\r\n", 2) == 0);
	return 0;
}

int list_parse(const struct list_text *text, struct list *list, struct error *err)
{
	AUTO_FREE char *name = malloc(LIST_LINE_MAX + 1), *line = malloc(LIST_LINE_MAX + 1);
	struct parser parser = { .text = text,
				 .list = list,
				 .err = err,
				 .native = text->syntax == LIST_NATIVE,
				 .name = name };
	const char *from = text->bytes;
	unsigned number = 0;
	int r = 0;

	if (is_utf16(text))
		return error_set(err, -EINVAL, "%s: is UTF-16; save it as UTF-8", text->label);
	if (!name || !line || array_reserve(&parser.words, LIST_LINE_MAX / 2 + 1) < 0)
		return error_memory(err);
	while (r == 0 && from < text->bytes + text->size) {
		number++;
		r = take_line(text, &from, line, err);
		/* A byte order mark may be on any line, since lists get joined with cat. */
		if (r == 0)
			r = parse_line(&parser, line + (parser.native ? text_bom_size(line) : 0),
				       number);
	}
	free(parser.words.items);
	if (r < 0 && number == 1 && memchr(text->bytes, '\0', text->size))
		r = refuse_binary(err);
	return r < 0 ? error_context(err, r, "%s:%u", text->label, number) : 0;
}
