/* The parser. Long options are never abbreviated, so that a new one cannot break a script. */
#include "cli/options.h"

#include <fnmatch.h>

#include "base/text.h"

#define HELP_COLUMN 29

struct parser {
	unsigned scope;
	char **next;
	struct line *line;
	struct error *err;
};

void line_init(struct line *line, const char *command)
{
	mode_t mask = umask(0);

	umask(mask);
	*line = (struct line){
		.command = command,
		.request = { .rules.owner = { .rule = OWNER_MAPPED,
					      .uid = geteuid(),
					      .gid = getegid() },
			     .layout.align = ALIGN_DEFAULT,
			     .save.mode.umask = mask },
		.mount = { .name = ARCHIVE_NAME, .linger_seconds = LINGER_SECONDS },
	};
}

void line_cleanup(struct line *line)
{
	free(line->operands.items);
	free(line->more_sources.items);
	free(line->request.sources.items);
	free(line->request.rules.excludes.items);
	free(line->request.rules.wants.items);
	free(line->request.stage.replaced.items);
	free(line->request.only.items);
	free(line->mount.fuse_options.items);
	free(line->restage.overlays.items);
	free(line->run.command.items);
	free(line->run.kernel_arguments.items);
	free(line->run.qemu_arguments.items);
	arena_cleanup(&line->strings);
}

static const struct option_spec *option_find(unsigned scope, const char *name, size_t length)
{
	for (const struct option_spec *spec = option_specs; spec->scope; spec++)
		if (spec->scope & scope && spec->name && strlen(spec->name) == length &&
		    memcmp(spec->name, name, length) == 0)
			return spec;
	return NULL;
}

static int apply_mount_options(struct line *line, const char *value, struct error *err);

/* `value` is NULL if none was given, and must last as long as the line. */
static int option_apply(const struct option_spec *spec, struct line *line, const char *value,
			struct error *err)
{
	const char *name = spec->name ? spec->name : "o", *dashes = spec->name ? "--" : "-";
	int r;

	if (!spec->value && value)
		return error_set(err, -EINVAL, "%s%s takes no value", dashes, name);
	if (spec->value && (!value || (spec->kind == OPTION_TEXT && !spec->expects && !*value)))
		return error_set(err, -EINVAL, "%s%s needs a value: %s", dashes, name, spec->value);
	if (!spec->name)
		return apply_mount_options(line, value, err);
	r = option_store(spec, line, value, err);
	return r < 0 ? error_context(err, r, "--%s=%s", name, value) : 0;
}

/*
 * Meant for mount(8) or systemd, without effect on FUSE, or overruled: a mount is always nosuid and
 * nodev. Each of these may also begin with "no".
 */
static const char *const ignored[] = {
	"",          "defaults",    "auto",      "fail",     "_netdev",  "user",
	"user=*",    "users",       "group",     "owner",    "x-*",      "X-*",
	"comment=*", "helper=*",    "uhelper=*", "dev",      "suid",     "default_permissions",
	"relatime",  "strictatime", "diratime",  "lazytime", "iversion", "mand",
	"silent",    "loud",        NULL,
};

static const char *const for_fuse[] = {
	"ro",    "rw",      "exec",        "noexec",       "nosuid",     "nodev", "sync",
	"async", "dirsync", "allow_other", "auto_unmount", "*context=*", NULL,
};

static bool is_among(const char *option, const char *const *patterns)
{
	while (*patterns && fnmatch(*patterns, option, 0) != 0)
		patterns++;
	return *patterns != NULL;
}

static int apply_mount_option(struct line *line, const char *option, struct error *err)
{
	static const char source[] = "source=";
	/* Debian 13's mount(8) keeps owner= and group= for itself, but not with dashes. */
	const char *bare = option + (text_starts_with(option, "--") ? 2 : 0);
	size_t length = strcspn(bare, "=");
	const struct option_spec *spec = option_find(FOR_MOUNT, bare, length);
	bool is_ignored = is_among(option, ignored) || (text_starts_with(option, "no") &&
							option[2] && is_among(option + 2, ignored));
	int r = 0;

	/* mount(8) has a bare "owner" of its own. */
	if (spec && !is_ignored)
		return option_apply(spec, line, bare[length] ? bare + length + 1 : NULL, err);
	if (text_starts_with(option, source))
		r = array_push(&line->more_sources, option + strlen(source));
	else if (fnmatch("?(no)symfollow", option, FNM_EXTMATCH) == 0)
		line->mount.forbids_symlinks = *option == 'n';
	else if (fnmatch("?(no)atime", option, FNM_EXTMATCH) == 0)
		line->mount.skips_atime = *option == 'n';
	else if (is_among(option, for_fuse))
		r = array_push(&line->mount.fuse_options, option);
	else if (!is_ignored)
		return error_set(err, -EINVAL, "unknown mount option %s", option);
	return r < 0 ? error_memory(err) : 0;
}

/* Ends the option at `text` in place, and returns the next or NULL. "\," is a comma. */
static char *cut_option(char *text)
{
	char *to = text, *next;

	for (; *text && *text != ','; text++) {
		if (*text == '\\' && (text[1] == ',' || text[1] == '\\'))
			text++;
		*to++ = *text;
	}
	next = *text ? text + 1 : NULL;
	*to = '\0';
	return next;
}

/* The value of mount's -o, as mount(8) and fstab pass it. */
static int apply_mount_options(struct line *line, const char *value, struct error *err)
{
	char *option = arena_string(&line->strings, value);
	int r = option ? 0 : error_memory(err);

	while (r == 0 && option) {
		char *next = cut_option(option);

		r = apply_mount_option(line, option, err);
		option = next;
	}
	return r;
}

static const char *take_argument(struct parser *parser)
{
	return *parser->next ? *parser->next++ : NULL;
}

static int parse_long(struct parser *parser, const char *word)
{
	size_t length = strcspn(word, "=");
	const struct option_spec *spec = option_find(parser->scope, word, length);
	const char *value = word[length] ? word + length + 1 : NULL;

	if (!spec)
		return error_set(parser->err, -EINVAL, "unknown option --%.*s", (int)length, word);
	if (!value && strcmp(spec->name, "reflink") == 0)
		value = "always"; /* as in cp */
	if (!value && spec->value)
		value = take_argument(parser);
	return option_apply(spec, parser->line, value, parser->err);
}

static int parse_letters(struct parser *parser, const char *letters)
{
	int r = 0;

	for (; r == 0 && *letters; letters++) {
		const struct option_spec *spec = option_specs;

		while (spec->scope && !(spec->scope & parser->scope && spec->letter == *letters))
			spec++;
		if (!spec->scope)
			return error_set(parser->err, -EINVAL, "unknown option -%c", *letters);
		if (spec->value)
			return option_apply(spec, parser->line,
					    letters[1] ? letters + 1 : take_argument(parser),
					    parser->err);
		r = option_apply(spec, parser->line, NULL, parser->err);
	}
	return r;
}

int options_parse(unsigned scope, char **argv, struct line *line, struct error *err)
{
	struct parser parser = { .scope = scope, .next = argv + 1, .line = line, .err = err };
	string_array *operands = &line->operands;
	bool takes_options = true;
	int r = 0;

	for (const char *word; r == 0 && (word = take_argument(&parser));) {
		if (!takes_options || word[0] != '-' || word[1] == '\0') {
			r = array_push(operands, word) < 0 ? error_memory(err) : 0;
			takes_options &= scope != FOR_EXEC;
		} else if (strcmp(word, "--") == 0) {
			takes_options = false;
			operands = scope == FOR_RUN ? &line->run.command : operands;
		} else {
			r = word[1] == '-' ? parse_long(&parser, word + 2)
					   : parse_letters(&parser, word + 1);
		}
	}
	/* An unset variable must not turn a test into a shell that succeeds. */
	if (r == 0 && operands == &line->run.command && operands->count == 0)
		r = error_coded(err, -EINVAL, CODE_USAGE, "expected a command behind --");
	/* A script that asks for JSON gets it for a mistake earlier in the line too. */
	for (const char *word; r < 0 && (word = take_argument(&parser)) && strcmp(word, "--") != 0;)
		line->json |= strcmp(word, "--json") == 0;
	return r;
}

int options_set(const char *name, const char *value, struct line *line, struct error *err)
{
	return option_store(option_find(FOR_WRITE, name, strlen(name)), line, value, err);
}

void options_put_help(FILE *out, unsigned scope)
{
	for (const struct option_spec *spec = option_specs; spec->scope; spec++) {
		int width;

		if (!(spec->scope & scope))
			continue;
		width = spec->letter ? fprintf(out, "  -%c%s", spec->letter, spec->name ? ", " : "")
				     : fprintf(out, "      ");
		if (spec->name)
			width += fprintf(out, "--%s", spec->name);
		if (spec->value)
			width += fprintf(out, "%c%s", spec->name ? '=' : ' ', spec->value);
		fprintf(out, "%*s  %s\n", MAX(HELP_COLUMN - width, 0), "", spec->help);
	}
}
