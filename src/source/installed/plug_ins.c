/* The `library` line, for what is loaded at run time. */
#include "source/installed/programs.h"

static int note_linker_at(struct gatherer *gatherer, const char *path)
{
	struct system *system = &gatherer->programs->system.system;
	const struct binary *loader;
	struct linker linker;
	int r = system->operations->find(system, path, &loader);

	if (r < 0 || !loader || loader->program.machine == EM_NONE || loader->program.fault)
		return r;
	r = linker_open(system, path, loader, &linker);
	return r < 0 ? r : programs_note_caller(gatherer, &linker, NULL);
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

/*
 * Each loader gets its own, and one that has a library but not what that needs is an error. Only if
 * that comes to nothing is it taken for the plug-in of a program. Returns 1 if it is found.
 */
static int gather_for_callers(struct gatherer *gatherer, const char *name, bool is_plug_in)
{
	struct system *system = &gatherer->programs->system.system;
	AUTO(error) struct error grave = { 0 };
	bool is_found = false, is_missing;

	array_each(caller, &gatherer->programs->callers) {
		int r;

		if ((caller->program != NULL) != is_plug_in || (is_plug_in && is_found))
			continue;
		error_cleanup(gatherer->err);
		r = libraries_by_name(system, caller, name, &is_missing);
		if (r < 0 && r != -EUNMET)
			return r;
		if (r < 0 && !is_missing)
			error_keep_first(&grave, gatherer->err);
		is_found |= r == 0;
	}
	if (grave.code == 0 || (is_plug_in && is_found))
		return is_found;
	return error_set(gatherer->err, grave.code, "%s", error_message(&grave));
}

static int gather_one_library(struct gatherer *gatherer, const char *name)
{
	AUTO(error) struct error usual = { 0 };
	int r = gather_for_callers(gatherer, name, false), as_plug_in;

	if (r > 0 || (r < 0 && r != -EUNMET))
		return MIN(r, 0);
	error_keep_first(&usual, gatherer->err);
	as_plug_in = gather_for_callers(gatherer, name, true);
	if (as_plug_in != 0)
		return MIN(as_plug_in, 0);
	return r == 0 && gatherer->want->is_optional
		       ? 0
		       : error_set(gatherer->err, -EUNMET, "%s", error_message(&usual));
}

static int gather_library_paths(struct gatherer *gatherer)
{
	const char *name = gatherer->want->name;
	AUTO(array) string_array paths = { 0 };
	struct installed *file;
	int r = sysroot_find(gatherer->sysroot, gatherer->sysroot->root, name, 0, &file);

	if (r == 0 && file && S_ISDIR(file->st.st_mode))
		return error_set(gatherer->err, -EISDIR,
				 "%s is a folder; name its libraries, as in %s/*.so", name, name);
	if (r < 0 || file)
		return r < 0 ? r : gather_one_library(gatherer, name);
	r = sysroot_glob(gatherer->sysroot, name, &paths);
	if (r == 0 && paths.count == 0 && !gatherer->want->is_optional)
		return gatherer_fail_absent(gatherer, name);
	array_each(path, &paths)
		if (r == 0)
			r = gather_one_library(gatherer, *path);
	return r;
}

int gather_library(struct gatherer *gatherer)
{
	const struct want *want = gatherer->want;
	int r = programs_open(gatherer);

	if (r == 0 && gatherer->programs->callers.count == 0)
		r = find_some_linker(gatherer);
	if (r < 0)
		return r;
	if (gatherer->programs->callers.count == 0 && !want->is_optional)
		return error_set(gatherer->err, -ENOENT,
				 "%s cannot be looked for, since there is no dynamic loader",
				 want->name);
	r = *want->name == '/' ? gather_library_paths(gatherer)
			       : gather_one_library(gatherer, want->name);
	if (r == 0)
		error_cleanup(gatherer->err);
	return r;
}
