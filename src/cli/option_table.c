/* Every option: its name, the commands that take it, and what its value may be. */
#include "base/text.h"
#include "cli/options.h"

#define PERMISSIONS 0777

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

static int set_align(struct line *line, const char *value, struct error *err)
{
	uint64_t align;

	if (!text_to_size(value, &align) || align > ALIGN_MAX || (align & (align - 1)) != 0)
		return expected(err, "0, or a power of two up to 65536");
	line->request.layout.align = align;
	line->request.has_align = true;
	return 0;
}

static int set_owner(struct line *line, const char *value, struct error *err)
{
	char *uid = arena_string(&line->strings, value), *gid = uid ? strchr(uid, ':') : NULL;
	uint64_t ids[2];

	if (strcmp(value, "keep") == 0) {
		line->request.rules.owner = (struct owner){ .rule = OWNER_KEPT };
		return 0;
	}
	if (gid)
		*gid++ = '\0';
	if (!gid || !text_to_number(uid, 10, UINT32_MAX - 1, &ids[0]) ||
	    !text_to_number(gid, 10, UINT32_MAX - 1, &ids[1]))
		return expected(err, "UID:GID as numbers, or keep");
	line->request.rules.owner =
		(struct owner){ .rule = OWNER_FIXED, .uid = ids[0], .gid = ids[1] };
	return 0;
}

static int set_mtime(struct line *line, const char *value, struct error *err)
{
	uint64_t seconds;

	if (!text_to_number(value, 10, UINT32_MAX, &seconds))
		return expected(err, "seconds since 1970, up to 4294967295");
	line->request.rules.mtime_rule = MTIME_FIXED;
	line->request.rules.mtime = seconds;
	return 0;
}

static int set_exclude(struct line *line, const char *value, struct error *err)
{
	if (*value == '\0')
		return expected(err, "a pattern");
	return array_push(&line->request.rules.excludes, value) < 0 ? error_memory(err) : 0;
}

static int add_want(struct line *line, struct want want, struct error *err)
{
	if (*want.name == '\0')
		return expected(err, "a name");
	return array_push(&line->request.rules.wants, want) < 0 ? error_memory(err) : 0;
}

static int set_program(struct line *line, const char *value, struct error *err)
{
	return add_want(line,
			(struct want){ .kind = WANT_PROGRAM, .name = value, .label = "--program" },
			err);
}

static int set_module(struct line *line, const char *value, struct error *err)
{
	return add_want(line,
			(struct want){ .kind = WANT_MODULE, .name = value, .label = "--module" },
			err);
}

/* A variable that was not set must not come to mean the working directory. */
static int take_folder(const char **folder, const char *value, struct error *err)
{
	*folder = value;
	return *value ? 0 : expected(err, "a directory");
}

static int set_sysroot(struct line *line, const char *value, struct error *err)
{
	return take_folder(&line->request.rules.sysroot, value, err);
}

static int set_kmoddir(struct line *line, const char *value, struct error *err)
{
	return take_folder(&line->request.rules.kmoddir, value, err);
}

static int set_list_dir(struct line *line, const char *value, struct error *err)
{
	return take_folder(&line->request.rules.list_dir, value, err);
}

static int set_kver(struct line *line, const char *value, struct error *err)
{
	line->request.rules.kver = value;
	if (*value == '\0' || *value == '.' || strchr(value, '/') || strlen(value) > NAME_MAX)
		return expected(err,
				"a version, as uname -r prints it; a folder goes with --kmoddir");
	return 0;
}

static int set_only(struct line *line, const char *value, struct error *err)
{
	return array_push(&line->request.only, value) < 0 ? error_memory(err) : 0;
}

static int set_replaces(struct line *line, const char *value, struct error *err)
{
	if (!*value)
		return expected(err, "a file");
	return array_push(&line->request.stage.replaced, value) < 0 ? error_memory(err) : 0;
}

static int set_share_with(struct line *line, const char *value, struct error *err)
{
	if (!*value)
		return expected(err, "a folder");
	if (line->request.rules.share_with)
		return error_set(err, -EINVAL, "only one folder can be given");
	line->request.rules.share_with = value;
	line->request.rules.flattens = true;
	return 0;
}

static int set_reflink(struct line *line, const char *value, struct error *err)
{
	int r = choose(value, "auto|always|never", err);

	line->request.save.copy.reflink = MAX(r, 0);
	return MIN(r, 0);
}

static int set_sparse(struct line *line, const char *value, struct error *err)
{
	int r = choose(value, "never|auto", err);

	line->request.save.copy.keeps_holes = r == 1;
	return MIN(r, 0);
}

static int set_compress(struct line *line, const char *value, struct error *err)
{
	return compression_parse(value, &line->request.save.compression, err);
}

static int set_mode(struct line *line, const char *value, struct error *err)
{
	uint64_t mode;

	if (!text_to_number(value, 8, PERMISSIONS, &mode))
		return expected(err, "an octal mode up to 777");
	line->request.save.mode.is_given = true;
	line->request.save.mode.mode = mode;
	return 0;
}

static int set_name(struct line *line, const char *value, struct error *err)
{
	static const char *const taken[] = { "", ".", "..", STATUS_NAME, OUT_NAME };
	bool is_valid = !strchr(value, '/') && strlen(value) <= NAME_MAX;

	for (size_t i = 0; i < COUNT_OF(taken); i++)
		is_valid &= strcmp(value, taken[i]) != 0;
	line->mount.name = value;
	return is_valid ? 0 : expected(err, "a file name other than " STATUS_NAME " and " OUT_NAME);
}

static int set_refresh(struct line *line, const char *value, struct error *err)
{
	int r = choose(value, "watch|scan|never", err);

	line->mount.live.refresh = MAX(r, 0);
	return MIN(r, 0);
}

static int set_max_size(struct line *line, const char *value, struct error *err)
{
	if (!text_to_size(value, &line->request.stage.max_size) ||
	    line->request.stage.max_size == 0)
		return expected(err, "a number of bytes above 0, with an optional K, M or G");
	return 0;
}

static int set_freeze(struct line *line, const char *value, struct error *err)
{
	int r = choose(value, "auto|always|never", err);

	line->request.stage.freeze = MAX(r, 0);
	return MIN(r, 0);
}

/* Anything else could add a line to the entry. */
static int take_text(const char **text, const char *value, struct error *err)
{
	*text = value;
	return text_is_printable(value)
		       ? 0
		       : expected(err, "one line of UTF-8 without control characters");
}

static int set_title(struct line *line, const char *value, struct error *err)
{
	return *value ? take_text(&line->request.stage.entry.title, value, err)
		      : expected(err, "a title");
}

static int set_cmdline(struct line *line, const char *value, struct error *err)
{
	return take_text(&line->request.stage.entry.cmdline, value, err);
}

static int set_overlay(struct line *line, const char *value, struct error *err)
{
	return array_push(&line->restage.overlays, value) < 0 ? error_memory(err) : 0;
}

#define FIELD(member) offsetof(struct line, member)

const struct option_spec option_specs[] = {
	{ .name = "output",
	  .letter = 'o',
	  .value = "FILE",
	  .scope = FOR_WRITE | FOR_STAGERS,
	  .field = FIELD(request.output),
	  .help = "where to put the archive" },
	{ .name = "foreground",
	  .letter = 'f',
	  .scope = FOR_MOUNT,
	  .field = FIELD(foreground),
	  .help = "do not go into the background" },
	{ .letter = 'o',
	  .value = "OPT,...",
	  .scope = FOR_MOUNT,

	  .help = "mount options, source=, and any long option" },
	{ .name = "each",
	  .value = "DIR",
	  .scope = FOR_MOUNT,
	  .field = FIELD(mount.live.each),
	  .help = "an archive for each child of DIR, as its last layer" },
	{ .name = "name",
	  .value = "NAME",
	  .scope = FOR_MOUNT,
	  .set = set_name,
	  .help = "the archive's name (initramfs.cpio)" },
	{ .name = "outdir",
	  .value = "DIR",
	  .scope = FOR_MOUNT,
	  .field = FIELD(mount.outdir),
	  .help = "show DIR, writable, as MOUNTPOINT/out/" },
	{ .name = "refresh",
	  .value = "HOW",
	  .scope = FOR_MOUNT,
	  .set = set_refresh,
	  .help = "follow the sources: watch (default), scan or never" },
	{ .name = "as-link",
	  .scope = FOR_MOUNT,
	  .field = FIELD(mount.as_link),
	  .help = "make the archive's name a symlink into reflink/" },
	{ .name = "reflink-dir",
	  .value = "DIR",
	  .scope = FOR_MOUNT,
	  .field = FIELD(mount.reflink_folder),
	  .help = "where reflink/ makes its file (as for --pin)" },
	{ .name = "pin",
	  .scope = FOR_MOUNT,
	  .field = FIELD(mount.pins),
	  .help = "keep open files readable whatever changes" },
	{ .name = "pin-dir",
	  .value = "DIR",
	  .scope = FOR_MOUNT,
	  .field = FIELD(mount.pin_folder),
	  .help = "where --pin makes its snapshots" },
	{ .name = "long",
	  .letter = 'l',
	  .scope = FOR_LIST,
	  .field = FIELD(is_long),
	  .help = "add modes, owners, sizes and offsets" },

	{ .name = "directory",
	  .letter = 'C',
	  .value = "DIR",
	  .scope = FOR_EXTRACT,
	  .field = FIELD(request.output),
	  .help = "where to put the files" },
	{ .name = "only",
	  .value = "GLOB",
	  .scope = FOR_EXTRACT,
	  .set = set_only,
	  .help = "only matching names; may be repeated" },
	{ .name = "times",
	  .scope = FOR_DIFF,
	  .field = FIELD(minds_times),
	  .help = "compare mtimes too" },

	{ .name = "program",
	  .value = "NAME",
	  .scope = FOR_MERGERS,
	  .set = set_program,
	  .help = "add it and all that it needs; may be repeated" },
	{ .name = "module",
	  .value = "NAME",
	  .scope = FOR_MERGERS,
	  .set = set_module,
	  .help = "the same for a kernel module" },
	{ .name = "sysroot",
	  .value = "DIR",
	  .scope = FOR_MERGERS | FOR_DIFF,
	  .set = set_sysroot,
	  .help = "look for programs and modules inside DIR" },
	{ .name = "kver",
	  .value = "VERSION",
	  .scope = FOR_MERGERS | FOR_DIFF,
	  .set = set_kver,
	  .help = "take this kernel's modules, not the running one's" },
	{ .name = "kmoddir",
	  .value = "DIR",
	  .scope = FOR_MERGERS | FOR_DIFF,
	  .set = set_kmoddir,
	  .help = "take the modules from DIR" },
	{ .name = "list-dir",
	  .value = "DIR",
	  .scope = FOR_MERGERS | FOR_DIFF,
	  .set = set_list_dir,
	  .help = "where the relative locations in lists start" },

	{ .name = "flatten",
	  .scope = FOR_BUILDERS,
	  .field = FIELD(request.rules.flattens),
	  .help = "merge images like any other source" },
	{ .name = "share-with",
	  .value = "DIR",
	  .scope = FOR_BUILDERS,
	  .set = set_share_with,
	  .help = "flatten, and share blocks with equal files in DIR" },
	{ .name = "align",
	  .value = "BYTES",
	  .scope = FOR_BUILDERS,
	  .set = set_align,
	  .help = "align file data (4096); 0 for none" },
	{ .name = "owner",
	  .value = "UID:GID",
	  .scope = FOR_BUILDERS | FOR_EXTRACT | FOR_DIFF,
	  .set = set_owner,
	  .help = "or keep; by default your own ids become 0" },
	{ .name = "mtime",
	  .value = "EPOCH",
	  .scope = FOR_BUILDERS,
	  .set = set_mtime,
	  .help = "set every mtime; else SOURCE_DATE_EPOCH clamps" },
	{ .name = "exclude",
	  .value = "GLOB",
	  .scope = FOR_BUILDERS | FOR_EXTRACT | FOR_DIFF,
	  .set = set_exclude,
	  .help = "leave out matching names; may be repeated" },
	{ .name = "no-hardlinks",
	  .scope = FOR_BUILDERS,
	  .field = FIELD(request.rules.no_hardlinks),
	  .help = "give every name its own data" },
	{ .name = "one-file-system",
	  .scope = FOR_BUILDERS,
	  .field = FIELD(request.rules.one_file_system),
	  .help = "do not enter other filesystems" },
	{ .name = "crc",
	  .scope = FOR_BUILDERS,
	  .field = FIELD(request.rules.crc),
	  .help = "write checksums (format 070702)" },

	{ .name = "reflink",
	  .value = "WHEN",
	  .scope = FOR_SAVERS,
	  .set = set_reflink,
	  .help = "share blocks: auto (default), always or never" },
	{ .name = "sparse",
	  .value = "WHEN",
	  .scope = FOR_WRITE | FOR_CP | FOR_MOUNT,
	  .set = set_sparse,
	  .help = "keep the sources' holes: never (default) or auto" },
	{ .name = "compress",
	  .value = "NAME[:LEVEL]",
	  .scope = FOR_WRITE | FOR_STAGERS,
	  .set = set_compress,
	  .help = "zstd, gzip, pigz, xz or lz4" },
	{ .name = "mode",
	  .value = "OCTAL",
	  .scope = FOR_SAVERS | FOR_MOUNT,
	  .set = set_mode,
	  .help = "by default 644, or 600 if a source is private" },
	{ .name = "depfile",
	  .value = "FILE",
	  .scope = FOR_WRITE | FOR_STAGERS,
	  .field = FIELD(request.depfile),
	  .help = "tell make or ninja what the archive is made of" },
	{ .name = "force",
	  .scope = FOR_SAVERS,
	  .field = FIELD(request.save.force),
	  .help = "rewrite a file that is right already" },
	{ .name = "no-sync",
	  .scope = FOR_SAVERS,
	  .field = FIELD(request.save.no_sync),
	  .help = "do not wait for the disk" },

	{ .name = "max-size",
	  .value = "BYTES",
	  .scope = FOR_STAGERS,
	  .set = set_max_size,
	  .help = "refuse a larger image" },
	{ .name = "if-smaller",
	  .scope = FOR_STAGERS,
	  .field = FIELD(request.stage.only_if_smaller),
	  .help = "refuse where --share-with would save no space" },
	{ .name = "replaces",
	  .value = "FILE",
	  .scope = FOR_STAGERS,
	  .set = set_replaces,
	  .help = "refuse to lose FILE's /init, or to add dead scripts" },
	{ .name = "backup",
	  .scope = FOR_STAGERS,
	  .field = FIELD(request.stage.keeps_backup),
	  .help = "keep the previous image as FILE.old" },
	{ .name = "dry-run",
	  .scope = FOR_STAGERS,
	  .field = FIELD(request.save.dry_run),
	  .help = "tell what would change, and the space needed" },
	{ .name = "freeze",
	  .value = "WHEN",
	  .scope = FOR_STAGERS,
	  .set = set_freeze,
	  .help = "flush the XFS journal: auto, always or never" },
	{ .name = "kernel",
	  .value = "FILE",
	  .scope = FOR_STAGERS,
	  .field = FIELD(request.stage.entry.kernel),
	  .help = "install this kernel beside the image" },
	{ .name = "entry",
	  .value = "DIR",
	  .scope = FOR_STAGERS,
	  .field = FIELD(request.stage.entry.folder),
	  .help = "write a loader entry for both into DIR" },
	{ .name = "title",
	  .value = "TEXT",
	  .scope = FOR_STAGERS,
	  .set = set_title,
	  .help = "the entry's title" },
	{ .name = "cmdline",
	  .value = "TEXT",
	  .scope = FOR_STAGERS,
	  .set = set_cmdline,
	  .help = "the entry's kernel command line" },
	{ .name = "no-compat-tail",
	  .scope = FOR_STAGERS,
	  .field = FIELD(request.stage.no_compat_tail),
	  .help = "do not end with an empty gzipped archive" },

	{ .name = "share",
	  .scope = FOR_RESTAGE,
	  .field = FIELD(restage.shares),
	  .help = "share blocks with the installed files, if that saves space" },
	{ .name = "obstacle",
	  .value = "TEXT",
	  .scope = FOR_RESTAGE,
	  .field = FIELD(restage.obstacle),
	  .help = "a reason not to try that" },
	{ .name = "overlay",
	  .value = "SOURCE",
	  .scope = FOR_RESTAGE,
	  .set = set_overlay,
	  .help = "add this; may be repeated" },
	{ .name = "pack-if-raw",
	  .value = "IMAGE",
	  .scope = FOR_RESTAGE,
	  .field = FIELD(restage.raw),
	  .help = "compress even with no overlay, if IMAGE is raw" },
	{ .name = "label",
	  .value = "TEXT",
	  .scope = FOR_RESTAGE,
	  .field = FIELD(label),
	  .help = "what to call the output in messages" },
	{ .name = "strict",
	  .scope = FOR_STAGERS | FOR_VERIFY,
	  .field = FIELD(request.save.strict),
	  .help = "fail if there is any warning" },
	{ .name = "json",
	  .scope = FOR_SAVERS | FOR_LIST | FOR_EXPLAIN | FOR_VERIFY | FOR_DIFF,
	  .field = FIELD(json),
	  .help = "print JSON on standard output" },
	{ .name = "quiet",
	  .letter = 'q',
	  .scope = FOR_SAVERS,
	  .field = FIELD(quiet),
	  .help = "print no report" },
	{ .name = "help",
	  .letter = 'h',
	  .scope = ~0U,
	  .field = FIELD(wants_help),
	  .help = "print this help" },
	{ 0 },
};
