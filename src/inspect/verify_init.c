/* Whether /init is going to start. */
#include <elf.h>
#include <string.h>

#include "inspect/verify.h"

/* The kernel follows a script's interpreter this many times. */
#define SCRIPTS_MAX 5

/* A program on the way from /init to the one that runs. */
struct starter {
	const struct cpio_input *input;
	struct unpacked *unpacked;
	char path[PATH_MAX];
	struct program program;
	char interpreter[PATH_MAX];
};

static const struct inode *find_program(struct rootfs *fs, const char *path)
{
	struct dentry *at = &fs->root;

	if (rootfs_follow(fs, &at, path, strlen(path), NULL) < 0 || !dentry_is(at, S_IFREG))
		return NULL;
	return at->inode->node->mode & (S_IXUSR | S_IXGRP | S_IXOTH) ? at->inode : NULL;
}

static int examine(struct starter *starter, const struct inode *file, struct error *err)
{
	const struct content *content = unpacked_content(starter->unpacked, file);
	const struct cpio_input *input = starter->input;
	size_t size = MIN(file->node->size, CPIO_PIECE);
	AUTO_FREE char *bytes = NULL;
	int r;

	starter->program = content->program;
	if (content->is_examined)
		return 0;
	bytes = malloc(CPIO_PIECE);
	if (!bytes)
		return error_memory(err);
	r = size > 0 ? input->read(input->context, bytes, size, content->offset, err) : 0;
	if (r == 0)
		starter->program =
			program_examine(bytes, size, file->node->size, starter->interpreter);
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

static void warn(const struct starter *starter, unsigned depth, const char *fault,
		 struct findings *findings)
{
	if (depth == 0)
		findings_warn(findings, "init", "/init %s", fault);
	else
		findings_warn(findings, "init", "/init needs the interpreter %s, which %s",
			      starter->path, fault);
}

/* Sets *machine to that of the first ELF file on the way. */
static int follow(struct starter *starter, unsigned *machine, struct findings *findings,
		  struct error *err)
{
	for (unsigned depth = 0;; depth++) {
		const struct inode *file = find_program(&starter->unpacked->fs, starter->path);
		unsigned loaded = *machine;
		const char *fault = "is missing or not executable";
		int r = file ? examine(starter, file, err) : 0;

		if (r < 0)
			return r;
		if (file)
			fault = fault_of(&starter->program, loaded, depth);
		if (file && loaded == EM_NONE)
			*machine = starter->program.machine;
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
	struct starter starter = { .input = input, .unpacked = unpacked, .path = "/init" };
	unsigned machine = EM_NONE;
	int r = 0;

	if (find_program(&unpacked->fs, starter.path))
		r = follow(&starter, &machine, findings, err);
	else
		findings_warn(findings, "init", "there is no executable /init");
	if (r == 0)
		verify_filters(unpacked->branch_filters, machine, findings);
	return r;
}
