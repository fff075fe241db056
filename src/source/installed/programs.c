/* The `program` line. */
#include "source/installed/programs.h"

#include <string.h>

#include "cpio/newc.h"
#include "program/search_path.h"
#include "program/start.h"

void programs_free(struct programs *programs)
{
	if (!programs)
		return;
	installed_system_cleanup(&programs->system);
	free(programs->command_path.items);
	free(programs->callers.items);
	free(programs);
}

/* Keeps a NUL behind the path. */
static int append_folders(byte_array *path, const char *folders)
{
	char folder[PATH_MAX];

	while (search_path_next(&folders, folder)) {
		if (*folder != '/' || search_path_has(path->items, folder))
			continue;
		if ((path->count > 0 && array_push(path, ':') < 0) ||
		    bytes_append(path, folder, strlen(folder) + 1) < 0)
			return -ENOMEM;
		path->count--;
	}
	return 0;
}

/* $PATH says nothing of another system. */
int programs_open(struct gatherer *gatherer)
{
	const char *own = gatherer->needs->places.sysroot ? NULL : getenv("PATH");
	struct programs *programs;

	if (gatherer->programs)
		return 0;
	gatherer->programs = programs = calloc(1, sizeof(*programs));
	if (!programs || append_folders(&programs->command_path, own) < 0 ||
	    append_folders(&programs->command_path, STANDARD_COMMAND_PATH) < 0)
		return error_memory(gatherer->err);
	programs->system = installed_system_of(gatherer, programs->command_path.items);
	return 0;
}

/* Leaves *file NULL if there is none. */
static int find_program(struct gatherer *gatherer, char path[PATH_MAX], struct installed **file)
{
	const char *name = gatherer->want->name, *folders = gatherer->programs->command_path.items;
	struct sysroot *sysroot = gatherer->sysroot;
	int r = 0;

	if (*name == '/') {
		*(char *)mempcpy(path, name, MIN(strlen(name), PATH_MAX - 1)) = '\0';
		return sysroot_find(sysroot, sysroot->root, name, 0, file);
	}
	for (*file = NULL; r == 0 && !*file && search_path_next(&folders, path);) {
		if (search_path_append(path, name))
			r = sysroot_find(sysroot, sysroot->root, path, S_IFREG, file);
		if (*file && !mode_is_executable((*file)->st.st_mode))
			*file = NULL;
	}
	return r;
}

/* The kernel asks for /sbin/modprobe, and scripts for /bin/sh, wherever $PATH has led. */
static int gather_usual_names(struct gatherer *gatherer, const struct installed *file,
			      const char *name)
{
	const char *folders = STANDARD_COMMAND_PATH;
	char path[PATH_MAX];
	int r = 0;

	while (r == 0 && search_path_next(&folders, path)) {
		struct installed *other = NULL;

		if (search_path_append(path, name))
			r = sysroot_find(gatherer->sysroot, gatherer->sysroot->root, path, S_IFREG,
					 &other);
		if (r == 0 && other == file)
			r = gather_path(gatherer, path);
	}
	return r;
}

int programs_note_caller(struct gatherer *gatherer, const struct linker *linker,
			 const struct binary *program)
{
	struct caller caller = { .linker = *linker, .program = program };

	array_each(known, &gatherer->programs->callers)
		if (known->linker.binary == linker->binary && known->program == program)
			return 0;
	return !linker->binary || array_push(&gatherer->programs->callers, caller) == 0
		       ? 0
		       : error_memory(gatherer->err);
}

static int fail_missing(const struct gatherer *gatherer)
{
	const char *sysroot = gatherer->needs->places.sysroot, *name = gatherer->want->name;

	if (*name == '/')
		return gatherer_fail_absent(gatherer, name);
	return error_set(gatherer->err, -ENOENT, "%s is not in %s%s%s", name,
			 gatherer->programs->command_path.items, sysroot ? " inside " : "",
			 sysroot ?: "");
}

int gather_program(struct gatherer *gatherer)
{
	struct start start = { .is_run_by_shell = true };
	struct installed *file = NULL;
	char path[PATH_MAX];
	int r = programs_open(gatherer);

	if (r == 0)
		r = find_program(gatherer, path, &file);
	if (r < 0)
		return r;
	if (!file)
		return gatherer->want->is_optional ? 0 : fail_missing(gatherer);
	if (!S_ISREG(file->st.st_mode) || !mode_is_executable(file->st.st_mode))
		return error_set(gatherer->err, -EACCES, "%s is not %s", path,
				 S_ISREG(file->st.st_mode) ? "executable" : "a file");
	start.system = &gatherer->programs->system.system;
	r = start_program(&start, gatherer->want->name, path);
	if (r == 0)
		r = gather_usual_names(gatherer, file, path_name(path));
	if (r == 0 && (file->binary->dynamic.rpath || file->binary->dynamic.runpath))
		r = programs_note_caller(gatherer, &start.linker, file->binary);
	return r < 0 ? r : programs_note_caller(gatherer, &start.linker, NULL);
}
