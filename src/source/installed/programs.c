/* The `program` and `library` lines. */
#include <string.h>

#include "cpio/newc.h"
#include "program/search_path.h"
#include "program/start.h"
#include "source/installed/installed_system.h"

struct programs {
	struct installed_system system;
	byte_array command_path;
	ARRAY(struct linker) linkers; /* of the programs so far */
};

void programs_free(struct programs *programs)
{
	if (!programs)
		return;
	installed_system_cleanup(&programs->system);
	free(programs->command_path.items);
	free(programs->linkers.items);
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
static int open_programs(struct gatherer *gatherer)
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

static int note_linker(struct gatherer *gatherer, const struct linker *linker)
{
	array_each(known, &gatherer->programs->linkers)
		if (known->binary == linker->binary)
			return 0;
	return !linker->binary || array_push(&gatherer->programs->linkers, *linker) == 0
		       ? 0
		       : error_memory(gatherer->err);
}

static int fail_missing(const struct gatherer *gatherer)
{
	const char *sysroot = gatherer->needs->places.sysroot, *name = gatherer->want->name;

	return error_set(gatherer->err, -ENOENT, "%s is %s%s%s%s", name,
			 *name == '/' ? "missing" : "not in ",
			 *name == '/' ? "" : gatherer->programs->command_path.items,
			 sysroot ? " inside " : "", sysroot ?: "");
}

int gather_program(struct gatherer *gatherer)
{
	struct start start = { .is_run_by_shell = true };
	struct installed *file = NULL;
	char path[PATH_MAX];
	int r = open_programs(gatherer);

	if (r == 0)
		r = find_program(gatherer, path, &file);
	if (r < 0)
		return r;
	if (!file)
		return gatherer->want->is_optional ? 0 : fail_missing(gatherer);
	start.system = &gatherer->programs->system.system;
	r = start_program(&start, gatherer->want->name, path);
	if (r == 0)
		r = gather_usual_names(gatherer, file, path_name(path));
	return r < 0 ? r : note_linker(gatherer, &start.linker);
}

static int note_linker_at(struct gatherer *gatherer, const char *path)
{
	struct system *system = &gatherer->programs->system.system;
	const struct binary *loader;
	struct linker linker;
	int r = system->operations->find(system, path, &loader);

	if (r < 0 || !loader || loader->program.machine == EM_NONE || loader->program.fault)
		return r;
	r = linker_open(system, path, loader, &linker);
	return r < 0 ? r : note_linker(gatherer, &linker);
}

/* Where no program is named, the library is for the system's own loader. */
static int find_some_linker(struct gatherer *gatherer)
{
	static const char *const patterns[] = { "/lib64/ld*.so.*", "/lib/ld*.so.*" };
	struct system *system = &gatherer->programs->system.system;
	AUTO(array) string_array paths = { 0 };
	const struct binary *shell;
	int r = system->operations->find(system, "/bin/sh", &shell);

	if (r == 0 && shell && shell->dynamic.interpreter)
		return note_linker_at(gatherer, shell->dynamic.interpreter);
	for (size_t i = 0; r == 0 && i < COUNT_OF(patterns); i++)
		r = sysroot_glob(gatherer->sysroot, patterns[i], &paths);
	array_each(path, &paths)
		if (r == 0)
			r = note_linker_at(gatherer, *path);
	return r;
}

int gather_library(struct gatherer *gatherer)
{
	const struct want *want = gatherer->want;
	bool is_found = false;
	int r = open_programs(gatherer);

	if (r == 0 && gatherer->programs->linkers.count == 0)
		r = find_some_linker(gatherer);
	if (r < 0)
		return r;
	if (gatherer->programs->linkers.count == 0 && !want->is_optional)
		return error_set(gatherer->err, -ENOENT,
				 "%s cannot be looked for, since there is no dynamic loader",
				 want->name);
	array_each(linker, &gatherer->programs->linkers) {
		bool is_missing;

		error_cleanup(gatherer->err);
		r = libraries_by_name(&gatherer->programs->system.system, linker, want->name,
				      &is_missing);
		if (r < 0 && !is_missing)
			return r;
		is_found |= r == 0;
	}
	if (!is_found && !want->is_optional)
		return r;
	error_cleanup(gatherer->err);
	return 0;
}
