#include "inspect/verify.h"

#include "cli/build.h"
#include "cli/commands.h"

PRINTF(1, 2) static void ignore(const char *format, ...)
{
}

static int compare_with_sources(struct settings *settings, const struct rootfs *actual,
				struct findings *findings, struct error *err)
{
	AUTO(build) struct build build = BUILD_INIT;
	AUTO(rootfs) struct rootfs expected;
	AUTO_FREE char *archive = realpath(settings->operands.items[0], NULL);
	int r = archive ? recipe_leave_out(&settings->recipe, archive, err) : 0;

	rootfs_init(&expected);
	if (r == 0)
		r = build_add_sources(settings, 1, err);
	if (r != 0)
		return r;
	r = build_plan(&build, settings, err);
	if (r == 0)
		r = verify_unpack(&build.input, true, &expected,
				  &(struct findings){ .problem = ignore, .warning = ignore }, err);
	if (r < 0)
		return r;
	verify_compare(actual, &expected, findings);
	return 0;
}

static int verify(struct settings *settings, struct findings *findings, struct error *err)
{
	const char *path = settings->operands.items[0];
	AUTO(archive) struct archive archive = ARCHIVE_INIT;
	AUTO(rootfs) struct rootfs fs;
	struct cpio_input input;
	int r = archive_open(path, &archive, err);

	rootfs_init(&fs);
	if (r < 0)
		return r;
	input = archive_input(&archive);
	r = verify_unpack(&input, true, &fs, findings, err);
	if (r < 0)
		return error_context(err, r, "%s", path);
	verify_init(&fs, findings);
	return settings->operands.count > 1 ? compare_with_sources(settings, &fs, findings, err)
					    : 0;
}

int command_verify(struct settings *settings)
{
	const char *path = settings->operands.items[0];
	struct findings findings = { .problem = put_line, .warning = say_warning };
	AUTO(error) struct error err = { 0 };
	int r = verify(settings, &findings, &err);

	if (r == 0 && findings.problems > 0)
		r = error_set(&err, -EBADMSG, "%s: %zu problem%s", path, findings.problems,
			      findings.problems == 1 ? "" : "s");
	if (r == 0)
		put_line("%s: the kernel unpacks it whole%s", path,
			 settings->operands.count > 1 ? ", and it matches the sources" : "");
	return exit_with(r, &err);
}
