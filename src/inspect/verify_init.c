/* Whether /init, or another program, is going to start. */
#include <elf.h>
#include <stdio.h>
#include <string.h>

#include "inspect/verify.h"

/* The kernel follows a script's interpreter this many times. */
#define SCRIPTS_MAX 5

/* A program on the way from the one that is asked for to the one that runs. */
struct starter {
	const struct cpio_input *input;
	struct unpacked *unpacked;
	const char *subject;
	bool is_run_by_shell;
	char path[PATH_MAX];
	struct program program;
	char interpreter[PATH_MAX];
	unsigned machine; /* of the first ELF file on the way */
	bool has_fault;
};

static const struct inode *find_program(struct unpacked *unpacked, const char *path)
{
	const struct inode *file = unpacked_find_file(unpacked, path);

	return file && mode_is_executable(file->node->mode) ? file : NULL;
}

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

/* `loaded` is the machine of the ELF file that the program is the interpreter of, or EM_NONE. */
static const char *fault_of(const struct program *program, unsigned loaded, unsigned depth)
{
	if (program->fault)
		return program->fault;
	if (loaded != EM_NONE && program->machine != loaded)
		return "is not an ELF file for the same machine";
	if (program->machine == EM_NONE && depth == SCRIPTS_MAX)
		return "is the sixth script in a row, and the kernel follows five";
	return NULL;
}

static void warn(struct starter *starter, unsigned depth, const char *fault,
		 struct findings *findings)
{
	const char *subject = starter->subject;

	starter->has_fault = true;
	if (depth == 0)
		findings_warn(findings, subject + 1, "%s %s", subject, fault);
	else
		findings_warn(findings, subject + 1, "%s needs the interpreter %s, which %s",
			      subject, starter->path, fault);
}

static int follow(struct starter *starter, struct findings *findings, struct error *err)
{
	snprintf(starter->path, sizeof(starter->path), "%s", starter->subject);
	for (unsigned depth = 0;; depth++) {
		const struct inode *file = find_program(starter->unpacked, starter->path);
		unsigned loaded = starter->machine;
		const char *fault = "is missing or not executable";
		int r = file ? unpacked_examine(starter->input, starter->unpacked, file,
						&starter->program, starter->interpreter, err)
			     : 0;

		if (r < 0 ||
		    (depth == 0 && starter->is_run_by_shell && starter->program.is_unknown))
			return r;
		if (file)
			fault = fault_of(&starter->program, loaded, depth);
		if (file && loaded == EM_NONE)
			starter->machine = starter->program.machine;
		if (fault)
			warn(starter, depth, fault, findings);
		/* An ELF interpreter's own interpreter is ignored. */
		if (fault || loaded != EM_NONE || !starter->program.interpreter)
			return 0;
		stpcpy(starter->path, starter->program.interpreter);
	}
}

int verify_init(const struct cpio_input *input, struct unpacked *unpacked,
		struct findings *findings, struct error *err)
{
	struct starter starter = { .input = input, .unpacked = unpacked, .subject = "/init" };

	if (find_program(unpacked, starter.subject)) {
		int r = follow(&starter, findings, err);

		if (r < 0)
			return r;
		unpacked->init = starter.has_fault ? INIT_FAULTY : INIT_SOUND;
	} else {
		findings_warn(findings, "init", "there is no executable /init");
	}
	verify_filters(unpacked->branch_filters, starter.machine, findings);
	return 0;
}

int verify_command(const struct cpio_input *input, struct unpacked *unpacked, const char *path,
		   struct findings *findings, struct error *err)
{
	struct starter starter = {
		.input = input, .unpacked = unpacked, .subject = path, .is_run_by_shell = true
	};

	return follow(&starter, findings, err);
}
