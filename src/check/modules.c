/* Whether each module of an image could be loaded. */
#include <stdio.h>

#include "base/text.h"
#include "check/check.h"
#include "deps/machine.h"
#include "format/ko.h"
#include "tree/read.h"

#define BUILTIN_SIZE_MAX (4 * MIB)
/* Reading a list may take unpacking the image again, and no real image is for more kernels. */
#define KERNELS_MAX 16

struct found_module {
	const struct dentry *file;
	struct modinfo info;
};

struct checker {
	struct check *check;
	ARRAY(struct found_module) modules;
	/* Sets of hashes: of each name with its kernel's version, and of those versions. */
	struct table present, versions_read;
	struct error *err;
};

static void checker_cleanup(struct checker *checker)
{
	free(checker->modules.items);
	table_cleanup(&checker->present);
	table_cleanup(&checker->versions_read);
}

/* Takes a name or a path. */
static int note_present(struct checker *checker, const char *path, const char *version)
{
	char name[NAME_MAX + 1];

	ko_name(path, name);
	return set_add(&checker->present, ko_hash(name, version)) < 0 ? error_memory(checker->err)
								      : 0;
}

/* A module that was renamed is needed by the name that it has in the kernel. */
static int add_module(struct checker *checker, const struct dentry *file)
{
	struct found_module module = { .file = file };
	int r = tree_file_modinfo(checker->check->tree, file->inode, &module.info, checker->err);

	if (r < 0 || !module.info.text)
		return r;
	if (array_push(&checker->modules, module) < 0)
		return error_memory(checker->err);
	return note_present(checker, file->name, module.info.version)
		       ?: note_present(checker, module.info.name, module.info.version);
}

static int add_builtins(struct checker *checker, const char *version)
{
	struct tree *tree = checker->check->tree;
	AUTO(array) byte_array text = { 0 };
	const struct dentry *list = NULL;
	char path[PATH_MAX];
	int r;

	if (set_has(&checker->versions_read, hash_string(version, 0)) ||
	    checker->versions_read.count == KERNELS_MAX)
		return 0;
	if (set_add(&checker->versions_read, hash_string(version, 0)) < 0)
		return error_memory(checker->err);
	if (snprintf(path, sizeof(path), "/usr/lib/modules/%s/modules.builtin", version) < PATH_MAX)
		list = rootfs_find_file(&tree->fs, path + strlen("/usr"))
			       ?: rootfs_find_file(&tree->fs, path);
	r = list ? tree_file_read(tree, list->inode, BUILTIN_SIZE_MAX, &text, checker->err) : 0;
	for (char *rest = text.items; r == 0 && rest;)
		r = note_present(checker, strsep(&rest, "\n"), version);
	return r;
}

static int check_dependencies(struct checker *checker, const struct found_module *module)
{
	const char *names = modinfo_next(&module->info, "depends", NULL) ?: "";
	char name[NAME_MAX + 1], path[NEWC_NAMESIZE_MAX];
	int r = 0;

	while (r == 0 && modinfo_next_name(&names, name)) {
		uint64_t hash = ko_hash(name, module->info.version);

		if (!set_has(&checker->present, hash))
			r = add_builtins(checker, module->info.version);
		if (r == 0 && !set_has(&checker->present, hash) && dentry_path(module->file, path))
			diagnose_warning(checker->check->diagnostics, "module-dependency", path,
					 "/%s needs the module %s, which the image lacks", path,
					 name);
	}
	return r;
}

/* One warning is enough, since all the modules of that kernel are alike. */
static void check_machines(const struct checker *checker)
{
	const struct check *check = checker->check;
	char path[NEWC_NAMESIZE_MAX];

	array_each(module, &checker->modules)
		if (!machine_runs(module->info.machine, check->machine) &&
		    dentry_path(module->file, path)) {
			diagnose_warning(check->diagnostics, "module-machine", path,
					 "/%s is for %s, and %s is for %s", path,
					 machine_name(module->info.machine), check_init_path(check),
					 machine_name(check->machine));
			return;
		}
}

int check_modules(struct check *check, struct error *err)
{
	AUTO(checker) struct checker checker = { .check = check, .err = err };
	int r = 0;

	if (!check->checks_all)
		return 0;
	array_each(each, &check->tree->fs.dentries)
		if (r == 0 && dentry_is(*each, S_IFREG) && ko_stem_length((*each)->name) > 0 &&
		    dentry_is_alive(*each))
			r = add_module(&checker, *each);
	if (r == 0)
		check_machines(&checker);
	array_each(module, &checker.modules)
		if (r == 0)
			r = check_dependencies(&checker, module);
	return r;
}
