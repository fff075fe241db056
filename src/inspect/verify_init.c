/* Whether /init, or another program, is going to start. */
#include "inspect/unpacked_system.h"
#include "program/start.h"

int unpacked_examine(const struct cpio_input *input, const struct unpacked *unpacked,
		     const struct inode *file, struct program *program, char interpreter[PATH_MAX],
		     struct error *err)
{
	const struct content *content = unpacked_content(unpacked, file);
	size_t size = MIN(file->node->size, CPIO_PIECE);
	AUTO_FREE char *bytes = NULL;
	int r;

	*program = content->program;
	if (content->is_examined)
		return 0;
	bytes = malloc(CPIO_PIECE);
	if (!bytes)
		return error_memory(err);
	r = size > 0 ? input->read(input->context, bytes, size, content->offset, err) : 0;
	if (r == 0)
		*program = program_examine(bytes, size, file->node->size, interpreter);
	return r;
}

/* Returns 1 if it has warned. */
static int check_start(const struct cpio_input *input, struct unpacked *unpacked,
		       struct start *start, const char *path, struct findings *findings,
		       struct error *err)
{
	AUTO(unpacked_system)
	struct unpacked_system system =
		unpacked_system_of(input, unpacked, !start->skips_libraries, err);
	int r;

	start->system = &system.system;
	r = start_program(start, path, path);
	start->system = NULL;
	if (r != -EUNMET)
		return r;
	findings_warn(findings, path + 1, "%s", error_message(err));
	error_cleanup(err);
	return 1;
}

int verify_init(const struct cpio_input *input, struct unpacked *unpacked,
		struct findings *findings, struct error *err)
{
	const struct inode *file = unpacked_find_file(unpacked, "/init");
	struct start start = { 0 };

	if (file && mode_is_executable(file->node->mode)) {
		int r = check_start(input, unpacked, &start, "/init", findings, err);

		if (r < 0)
			return r;
		unpacked->init = r > 0 ? INIT_FAULTY : INIT_SOUND;
	} else {
		findings_warn(findings, "init", "there is no executable /init");
	}
	if (start.linker.binary && unpacked->lacks_libelf)
		findings_warn(findings, "init",
			      "the libraries of /init are not checked; install libelf.so.1");
	verify_filters(unpacked->branch_filters, start.machine, findings);
	return 0;
}

/* A script may have set $LD_LIBRARY_PATH by then. */
int verify_command(const struct cpio_input *input, struct unpacked *unpacked, const char *path,
		   struct findings *findings, struct error *err)
{
	struct start start = { .is_run_by_shell = true, .skips_libraries = true };
	int r = check_start(input, unpacked, &start, path, findings, err);

	return MIN(r, 0);
}
