#include "cli/settings.h"

#include <string.h>

#include "base/text.h"
#include "cli/message.h"

#define PERMISSIONS 0777

void settings_init(struct settings *settings, const char *command)
{
	mode_t mask = umask(0);

	umask(mask);
	*settings = (struct settings){
		.command = command,
		.recipe.rules.owner = { .rule = OWNER_MAPPED, .uid = geteuid(), .gid = getegid() },
		.layout.align = ALIGN_DEFAULT,
		.save = { .mode.umask = mask, .warn = say_warning },
		.mount.name = ARCHIVE_NAME,
	};
}

void settings_cleanup(struct settings *settings)
{
	free(settings->operands.items);
	free(settings->more_sources.items);
	free(settings->stage.replaced.items);
	free(settings->extract.only.items);
	free(settings->mount.fuse_options.items);
	recipe_cleanup(&settings->recipe);
	arena_cleanup(&settings->strings);
}

static int expected(struct error *err, const char *what)
{
	return error_set(err, -EINVAL, "expected %s", what);
}

/* The index of `value` among the words of `choices`, which "|" separates. */
static int choose(const char *value, const char *choices, struct error *err)
{
	const char *word = choices;

	for (int index = 0; *word; index++) {
		size_t length = strcspn(word, "|");

		if (strlen(value) == length && memcmp(value, word, length) == 0)
			return index;
		word += length + (word[length] != '\0');
	}
	return expected(err, choices);
}

int set_align(struct settings *settings, const char *value, struct error *err)
{
	uint64_t align;

	if (!text_to_size(value, &align) || align > ALIGN_MAX || (align & (align - 1)) != 0)
		return expected(err, "0, or a power of two up to 65536");
	settings->layout.align = align;
	settings->has_align = true;
	return 0;
}

int set_owner(struct settings *settings, const char *value, struct error *err)
{
	char *uid = arena_string(&settings->strings, value), *gid = uid ? strchr(uid, ':') : NULL;
	uint64_t ids[2];

	if (strcmp(value, "keep") == 0) {
		settings->recipe.rules.owner = (struct owner){ .rule = OWNER_KEPT };
		return 0;
	}
	if (gid)
		*gid++ = '\0';
	if (!gid || !text_to_number(uid, 10, UINT32_MAX - 1, &ids[0]) ||
	    !text_to_number(gid, 10, UINT32_MAX - 1, &ids[1]))
		return expected(err, "UID:GID as numbers, or keep");
	settings->recipe.rules.owner =
		(struct owner){ .rule = OWNER_FIXED, .uid = ids[0], .gid = ids[1] };
	return 0;
}

int set_mtime(struct settings *settings, const char *value, struct error *err)
{
	uint64_t seconds;

	if (!text_to_number(value, 10, UINT32_MAX, &seconds))
		return expected(err, "seconds since 1970, up to 4294967295");
	settings->recipe.rules.mtime_rule = MTIME_FIXED;
	settings->recipe.rules.mtime = seconds;
	return 0;
}

int settings_read_environment(struct settings *settings, struct error *err)
{
	const char *epoch = getenv("SOURCE_DATE_EPOCH");
	int r;

	if (!epoch || !*epoch || settings->recipe.rules.mtime_rule == MTIME_FIXED)
		return 0;
	r = set_mtime(settings, epoch, err);
	settings->recipe.rules.mtime_rule = MTIME_CLAMPED;
	return r < 0 ? error_context(err, r, "SOURCE_DATE_EPOCH=%s", epoch) : 0;
}

int set_exclude(struct settings *settings, const char *value, struct error *err)
{
	if (*value == '\0')
		return expected(err, "a pattern");
	return array_push(&settings->recipe.rules.excludes, ((struct exclude){ .glob = value })) < 0
		       ? error_memory(err)
		       : 0;
}

static int add_want(struct settings *settings, struct want want, struct error *err)
{
	if (*want.name == '\0')
		return expected(err, "a name");
	return array_push(&settings->recipe.wants, want) < 0 ? error_memory(err) : 0;
}

int set_program(struct settings *settings, const char *value, struct error *err)
{
	return add_want(settings,
			(struct want){ .kind = WANT_PROGRAM, .name = value, .label = "--program" },
			err);
}

int set_module(struct settings *settings, const char *value, struct error *err)
{
	return add_want(settings,
			(struct want){ .kind = WANT_MODULE, .name = value, .label = "--module" },
			err);
}

/* A variable that was not set must not come to mean the working directory. */
static int take_folder(const char **folder, const char *value, struct error *err)
{
	*folder = value;
	return *value ? 0 : expected(err, "a directory");
}

int set_sysroot(struct settings *settings, const char *value, struct error *err)
{
	return take_folder(&settings->recipe.sysroot, value, err);
}

int set_kmoddir(struct settings *settings, const char *value, struct error *err)
{
	return take_folder(&settings->recipe.kmoddir, value, err);
}

int set_list_dir(struct settings *settings, const char *value, struct error *err)
{
	return take_folder(&settings->recipe.list_dir, value, err);
}

int set_kver(struct settings *settings, const char *value, struct error *err)
{
	settings->recipe.kver = value;
	if (*value == '\0' || *value == '.' || strchr(value, '/') || strlen(value) > NAME_MAX)
		return expected(err,
				"a version, as uname -r prints it; a folder goes with --kmoddir");
	return 0;
}

int set_only(struct settings *settings, const char *value, struct error *err)
{
	return array_push(&settings->extract.only, value) < 0 ? error_memory(err) : 0;
}

int set_replaces(struct settings *settings, const char *value, struct error *err)
{
	if (!*value)
		return expected(err, "a file");
	return array_push(&settings->stage.replaced, value) < 0 ? error_memory(err) : 0;
}

int set_share_with(struct settings *settings, const char *value, struct error *err)
{
	if (!*value)
		return expected(err, "a folder");
	if (settings->recipe.rules.twins.folder)
		return error_set(err, -EINVAL, "only one folder can be given");
	settings->recipe.rules.twins.folder = value;
	settings->recipe.rules.flattens = true;
	return 0;
}

int set_reflink(struct settings *settings, const char *value, struct error *err)
{
	int r = choose(value, "auto|always|never", err);

	settings->save.copy.reflink = MAX(r, 0);
	return MIN(r, 0);
}

int set_sparse(struct settings *settings, const char *value, struct error *err)
{
	int r = choose(value, "never|auto", err);

	settings->save.copy.keeps_holes = r == 1;
	return MIN(r, 0);
}

int set_compress(struct settings *settings, const char *value, struct error *err)
{
	int r = compression_parse(value, &settings->save.compression, err);

	if (r == 0)
		settings->plan.codec = compression_codec(&settings->save.compression);
	return r;
}

int set_mode(struct settings *settings, const char *value, struct error *err)
{
	uint64_t mode;

	if (!text_to_number(value, 8, PERMISSIONS, &mode))
		return expected(err, "an octal mode up to 777");
	settings->save.mode.is_given = true;
	settings->save.mode.mode = mode;
	return 0;
}

int set_name(struct settings *settings, const char *value, struct error *err)
{
	static const char *const taken[] = { "", ".", "..", STATUS_NAME, OUT_NAME };
	bool is_valid = !strchr(value, '/') && strlen(value) <= NAME_MAX;

	for (size_t i = 0; i < COUNT_OF(taken); i++)
		is_valid &= strcmp(value, taken[i]) != 0;
	settings->mount.name = value;
	return is_valid ? 0 : expected(err, "a file name other than " STATUS_NAME " and " OUT_NAME);
}

int set_refresh(struct settings *settings, const char *value, struct error *err)
{
	int r = choose(value, "watch|scan|never", err);

	settings->mount.live.refresh = MAX(r, 0);
	return MIN(r, 0);
}

int set_max_size(struct settings *settings, const char *value, struct error *err)
{
	if (!text_to_size(value, &settings->stage.max_size) || settings->stage.max_size == 0)
		return expected(err, "a number of bytes above 0, with an optional K, M or G");
	return 0;
}

int set_freeze(struct settings *settings, const char *value, struct error *err)
{
	int r = choose(value, "auto|always|never", err);

	settings->stage.freeze = MAX(r, 0);
	return MIN(r, 0);
}

/* Anything else could add a line to the entry. */
static int set_line(const char **line, const char *value, struct error *err)
{
	*line = value;
	return text_is_printable(value)
		       ? 0
		       : expected(err, "one line of UTF-8 without control characters");
}

int set_title(struct settings *settings, const char *value, struct error *err)
{
	return *value ? set_line(&settings->stage.entry.title, value, err)
		      : expected(err, "a title");
}

int set_cmdline(struct settings *settings, const char *value, struct error *err)
{
	return set_line(&settings->stage.entry.cmdline, value, err);
}

int set_any_align(struct settings *settings, const char *value, struct error *err)
{
	uint64_t align;

	if (!text_to_number(value, 10, UINT32_MAX, &align) || align % NEWC_ALIGN != 0)
		return expected(err, "a multiple of 4");
	settings->layout.align = align;
	return 0;
}
