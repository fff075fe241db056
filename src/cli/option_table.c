/* Every option: its name, the commands that take it, and what its value may be. */
#include <grp.h>

#include "base/text.h"
#include "cli/options.h"
#include "source/guest/guest.h"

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

static int add_want(struct line *line, enum want_kind kind, const char *name, struct error *err)
{
	static const char *const labels[] = { [WANT_PACKAGE] = "--package",
					      [WANT_PROGRAM] = "--program",
					      [WANT_MODULE] = "--module" };
	struct want want = { .kind = kind, .name = name, .label = labels[kind] };

	if (*name == '\0')
		return expected(err, "a name");
	return array_push(&line->request.rules.wants, want) < 0 ? error_memory(err) : 0;
}

static int set_program(struct line *line, const char *value, struct error *err)
{
	return add_want(line, WANT_PROGRAM, value, err);
}

static int set_module(struct line *line, const char *value, struct error *err)
{
	return add_want(line, WANT_MODULE, value, err);
}

static int set_package(struct line *line, const char *value, struct error *err)
{
	return add_want(line, WANT_PACKAGE, value, err);
}

static int set_with_needs(struct line *line, const char *value, struct error *err)
{
	line->request.rules.with_needs = NEEDS_REQUIRED;
	return 0;
}

static int set_guest(struct line *line, const char *value, struct error *err)
{
	line->request.rules.with_needs = NEEDS_REQUIRED;
	return rules_make_guest(&line->request.rules) < 0 ? error_memory(err) : 0;
}

static int set_timeout(struct line *line, const char *value, struct error *err)
{
	return text_to_number(value, 10, INT32_MAX, &line->run.timeout_seconds)
		       ? 0
		       : expected(err, "a number of seconds");
}

static int set_kver(struct line *line, const char *value, struct error *err)
{
	line->request.rules.kver = value;
	if (*value == '\0' || *value == '.' || strchr(value, '/') || strlen(value) > NAME_MAX)
		return expected(err,
				"a version, as uname -r prints it; a folder goes with --kmoddir");
	return 0;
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

	if (!text_to_number(value, 8, ACCESSPERMS, &mode))
		return expected(err, "an octal mode up to 777");
	line->request.save.mode.is_given = true;
	line->request.save.mode.mode = mode;
	return 0;
}

/* A name comes before a number, as in chgrp. */
static int set_group(struct line *line, const char *value, struct error *err)
{
	const struct group *named = getgrnam(value);
	uint64_t group = named ? named->gr_gid : 0;

	if (!named && !text_to_number(value, 10, UINT32_MAX - 1, &group))
		return expected(err, "the name or the number of a group");
	if (geteuid() != 0 && group != getegid() && !group_member(group))
		return expected(err, "a group that you are in");
	line->request.save.mode.has_group = true;
	line->request.save.mode.group = group;
	return 0;
}

static int set_linger(struct line *line, const char *value, struct error *err)
{
	return text_to_number(value, 10, INT32_MAX, &line->mount.linger_seconds)
		       ? 0
		       : expected(err, "a number of seconds");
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

static int set_max_size(struct line *line, const char *value, struct error *err)
{
	if (!text_to_size(value, &line->request.stage.max_size) ||
	    line->request.stage.max_size == 0)
		return expected(err, "a number of bytes above 0, with an optional K, M or G");
	return 0;
}

/* A control character could add a line to the loader entry. */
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

int option_store(const struct option_spec *spec, struct line *line, const char *value,
		 struct error *err)
{
	void *field = (char *)line + spec->field;
	int index;

	if (spec->expects && !*value)
		return expected(err, spec->expects);
	switch (spec->kind) {
	case OPTION_FLAG:
		*(bool *)field = true;
		return 0;
	case OPTION_TEXT:
		*(const char **)field = value;
		return 0;
	case OPTION_LIST:
		return array_push((string_array *)field, value) < 0 ? error_memory(err) : 0;
	case OPTION_CHOICE:
		assert(spec->expects);
		index = choose(value, spec->expects, err);
		*(unsigned *)field = MAX(index, 0);
		return MIN(index, 0);
	default:
		return spec->set(line, value, err);
	}
}

#define ROW(name_, value_, scope_, help_)                                                          \
	.name = name_, .value = value_, .scope = scope_, .help = help_
#define FIELD(kind_, member) .kind = OPTION_##kind_, .field = offsetof(struct line, member)

#define FLAG(name, scope, member, help) ROW(name, NULL, scope, help), FIELD(FLAG, member)
#define TEXT(name, value, scope, member, help) ROW(name, value, scope, help), FIELD(TEXT, member)
/* A shell variable that was not set must not come to mean the working directory. */
#define FOLDER(name, scope, member, help)                                                          \
	TEXT(name, "DIR", scope, member, help), .expects = "a directory"
#define LIST(name, value, scope, member, what, help)                                               \
	ROW(name, value, scope, help), FIELD(LIST, member), .expects = what
#define CHOICE(name, value, scope, member, words, help)                                            \
	ROW(name, value, scope, help), FIELD(CHOICE, member), .expects = words
#define CUSTOM(name, value, scope, setter, help)                                                   \
	ROW(name, value, scope, help), .kind = OPTION_CUSTOM, .set = setter

const struct option_spec option_specs[] = {
	{ TEXT("output", "FILE", FOR_WRITE | FOR_STAGERS, request.output,
	       "where to put the archive"),
	  .letter = 'o' },
	{ FLAG("foreground", FOR_MOUNT, foreground, "do not go into the background"),
	  .letter = 'f' },
	{ CUSTOM(NULL, "OPT,...", FOR_MOUNT, NULL, "mount options, source=, and any long option"),
	  .letter = 'o' },
	{ TEXT("each", "DIR", FOR_MOUNT, mount.live.each,
	       "an archive for each source in DIR, as its last layer") },
	{ CUSTOM("name", "NAME", FOR_MOUNT, set_name, "the archive's name (initramfs.cpio)") },
	{ TEXT("outdir", "DIR", FOR_MOUNT, mount.outdir,
	       "show DIR, writable, as MOUNTPOINT/out/") },
	{ CHOICE("refresh", "HOW", FOR_MOUNT, mount.live.refresh, "watch|scan|never|folders",
		 "follow sources: watch (default), scan, folders, never") },
	{ CUSTOM("linger", "SECONDS", FOR_MOUNT, set_linger,
		 "serve open files for so long after a signal (60)") },
	{ FLAG("as-link", FOR_MOUNT, mount.as_link,
	       "make the archive's name a symlink into reflink/") },
	{ TEXT("reflink-dir", "DIR", FOR_MOUNT, mount.reflink_folder,
	       "where reflink/ makes its file (as for --pin)") },
	{ FLAG("pin", FOR_MOUNT, mount.pins, "keep open files readable whatever changes") },
	{ TEXT("pin-dir", "DIR", FOR_MOUNT, mount.pin_folder, "where --pin makes its snapshots") },
	{ FLAG("long", FOR_LIST, is_long, "add modes, owners, sizes and offsets"), .letter = 'l' },

	{ TEXT("directory", "DIR", FOR_EXTRACT, request.output, "where to put the files"),
	  .letter = 'C' },
	{ LIST("only", "GLOB", FOR_EXTRACT, request.only, NULL,
	       "only matching names; may be repeated") },
	{ FLAG("times", FOR_DIFF, minds_times, "compare mtimes too") },

	{ TEXT("kernel", "FILE", FOR_RUN, run.kernel, "boot this, and not an installed kernel") },
	{ CUSTOM("timeout", "SECONDS", FOR_RUN, set_timeout,
		 "stop the guest then, with status 124") },
	{ LIST("append", "TEXT", FOR_RUN, run.kernel_arguments, NULL,
	       "add this to the kernel's command line") },
	{ LIST("qemu", "ARG", FOR_RUN, run.qemu_arguments, "an argument",
	       "give QEMU one more argument; may be repeated") },

	{ CUSTOM("guest", NULL, FOR_MERGERS & ~(FOR_RUN | FOR_RESTAGE), set_guest,
		 "begin with an /init that sets up a test guest") },
	{ CUSTOM("program", "NAME", FOR_MERGERS, set_program,
		 "add it and all that it needs; may be repeated") },
	{ CUSTOM("module", "NAME", FOR_MERGERS, set_module,
		 "add a kernel module and all that it needs") },
	{ CUSTOM("package", "NAME", FOR_MERGERS, set_package,
		 "add an installed package and all that it needs") },
	{ CUSTOM("with-needs", NULL, FOR_MERGERS, set_with_needs,
		 "add what the sources' programs and modules need") },
	{ FOLDER("sysroot", FOR_MERGERS | FOR_DIFF, request.rules.sysroot,
		 "look for programs and modules inside DIR") },
	{ CUSTOM("kver", "VERSION", FOR_MERGERS | FOR_DIFF, set_kver,
		 "take this kernel's modules, not the running one's") },
	{ FOLDER("kmoddir", FOR_MERGERS | FOR_DIFF, request.rules.kmoddir,
		 "take the modules from DIR") },
	{ FOLDER("list-dir", FOR_MERGERS | FOR_DIFF, request.rules.list_dir,
		 "where the relative locations in lists start") },

	{ FLAG("flatten", FOR_BUILDERS, request.rules.flattens,
	       "merge images like any other source") },
	{ CUSTOM("share-with", "DIR", FOR_BUILDERS, set_share_with,
		 "flatten, and share blocks with equal files in DIR") },
	{ CUSTOM("align", "BYTES", FOR_BUILDERS, set_align, "align file data (4096); 0 for none") },
	{ CUSTOM("owner", "UID:GID", FOR_RUN | FOR_BUILDERS | FOR_EXTRACT | FOR_DIFF, set_owner,
		 "or keep; by default your own ids become 0") },
	{ CUSTOM("mtime", "EPOCH", FOR_BUILDERS | FOR_RUN, set_mtime,
		 "set every mtime; else SOURCE_DATE_EPOCH clamps") },
	{ LIST("exclude", "GLOB", FOR_RUN | FOR_BUILDERS | FOR_EXTRACT | FOR_DIFF,
	       request.rules.excludes, "a pattern", "leave out matching names; may be repeated") },
	{ FLAG("no-hardlinks", FOR_BUILDERS, request.rules.no_hardlinks,
	       "give every name its own data") },
	{ FLAG("one-file-system", FOR_BUILDERS | FOR_RUN, request.rules.one_file_system,
	       "do not enter other filesystems") },
	{ FLAG("crc", FOR_BUILDERS, request.rules.crc, "write checksums (format 070702)") },

	{ CHOICE("reflink", "WHEN", FOR_SAVERS, request.save.copy.reflink, "auto|always|never",
		 "share blocks: auto (default), always or never") },
	{ CUSTOM("sparse", "WHEN", FOR_WRITE | FOR_CP | FOR_MOUNT, set_sparse,
		 "keep the sources' holes: never (default) or auto") },
	{ CUSTOM("compress", "NAME[:LEVEL]", FOR_MOUNT | FOR_WRITE | FOR_STAGERS, set_compress,
		 "zstd, gzip, pigz, xz or lz4") },
	{ CUSTOM("mode", "OCTAL", FOR_SAVERS | FOR_MOUNT, set_mode,
		 "by default 644, or 600 if a source is private") },
	{ CUSTOM("group", "NAME", FOR_SAVERS | FOR_MOUNT, set_group,
		 "give it to this group, which may then read it") },
	{ TEXT("depfile", "FILE", FOR_WRITE | FOR_STAGERS, request.depfile,
	       "tell make or ninja what the archive is made of") },
	{ FLAG("force", FOR_SAVERS, request.save.force, "rewrite a file that is right already") },
	{ FLAG("no-sync", FOR_SAVERS, request.save.no_sync, "do not wait for the disk") },

	{ CUSTOM("max-size", "BYTES", FOR_STAGERS, set_max_size, "refuse a larger image") },
	{ FLAG("if-smaller", FOR_STAGERS, request.stage.only_if_smaller,
	       "refuse where --share-with would save no space") },
	{ LIST("replaces", "FILE", FOR_STAGERS, request.stage.replaced, "a file",
	       "refuse to lose FILE's /init, or to add dead scripts") },
	{ FLAG("allow-unbootable", FOR_STAGERS, request.stage.allows_unbootable,
	       "stage an image or a kernel that would not boot") },
	{ FLAG("backup", FOR_STAGERS, request.stage.keeps_backup,
	       "keep the previous image as FILE.old") },
	{ FLAG("dry-run", FOR_STAGERS, request.save.dry_run,
	       "tell what would change, and the space needed") },
	{ CHOICE("freeze", "WHEN", FOR_STAGERS, request.stage.freeze,
		 "auto|always|never|unless-root",
		 "flush the XFS journal: auto, always, never or unless-root") },
	{ TEXT("kernel", "FILE", FOR_STAGERS, request.stage.entry.kernel,
	       "install this kernel beside the image") },
	{ TEXT("entry", "DIR", FOR_STAGERS, request.stage.entry.folder,
	       "write a loader entry for both into DIR") },
	{ CUSTOM("title", "TEXT", FOR_STAGERS, set_title, "the entry's title") },
	{ CUSTOM("cmdline", "TEXT", FOR_STAGERS, set_cmdline, "the entry's kernel command line") },
	{ FLAG("no-compat-tail", FOR_STAGERS, request.stage.no_compat_tail,
	       "do not end with an empty gzipped archive") },

	{ FLAG("share", FOR_RESTAGE, restage.shares,
	       "share blocks with the installed files, if that saves space") },
	{ TEXT("obstacle", "TEXT", FOR_RESTAGE, restage.obstacle, "a reason not to try that") },
	{ LIST("overlay", "SOURCE", FOR_RESTAGE, restage.overlays, NULL,
	       "add this; may be repeated") },
	{ TEXT("pack-if-raw", "IMAGE", FOR_RESTAGE, restage.raw,
	       "compress even with no overlay, if IMAGE is raw") },
	{ TEXT("label", "TEXT", FOR_RESTAGE, label, "what to call the output in messages") },
	{ FLAG("strict", FOR_STAGERS | FOR_VERIFY, request.save.strict,
	       "fail if there is any warning") },
	{ FLAG("json", FOR_SAVERS | FOR_LIST | FOR_EXPLAIN | FOR_VERIFY | FOR_DIFF, json,
	       "print JSON on standard output") },
	{ FLAG("quiet", FOR_SAVERS, quiet, "print no report"), .letter = 'q' },
	{ FLAG("help", ~0U, wants_help, "print this help"), .letter = 'h' },
	{ 0 },
};
