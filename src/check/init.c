/* Whether /init, a boot script or any other program would start. */
#include "base/text.h"
#include "check/check.h"
#include "deps/start.h"
#include "tree/system.h"

/* One cause, such as a missing libc, may stop hundreds of programs. */
#define PROGRAMS_SHOWN 20

/* Returns 1, and warns with that code, if the program would not start. */
static int check_start(struct check *check, struct start *start, const char *path, const char *code,
		       struct error *err)
{
	AUTO(tree_system) struct tree_system system = tree_system_of(check->tree, err);
	int r;

	system.lacks_proc = true;
	system.skips_libraries = start->skips_libraries;
	start->system = &system.sources.system;
	r = start_program(start, path, path);
	start->system = NULL;
	if (r != -EUNMET)
		return r;
	diagnose_warning(check->diagnostics, code, path + 1, "%s", error_message(err));
	error_cleanup(err);
	return 1;
}

void check_note_no_init(struct diagnostics *sink, const char *path)
{
	diagnose_warning(sink, "no-init", path + 1, "there is no executable %s", path);
}

int check_init(struct check *check, struct error *err)
{
	const char *path = check_init_path(check);
	const struct dentry *file = rootfs_find_file(&check->tree->fs, path);
	struct start start = { 0 };
	int r;

	if (!file || !mode_is_executable(file->inode->node->mode)) {
		check_note_no_init(check->diagnostics, path);
		if (file || rootfs_descend(&check->tree->fs, path + 1))
			check->init = INIT_FAULTY;
		return 0;
	}
	r = check_start(check, &start, path, "bad-init", err);
	if (r < 0)
		return r;
	check->init = r > 0 ? INIT_FAULTY : INIT_SOUND;
	check->machine = start.machine;
	if (start.linker.binary && check->tree->reading.lacks_libelf)
		diagnose_warning(check->diagnostics, "no-libelf", path + 1,
				 "the libraries of %s are not checked; install libelf.so.1", path);
	return 0;
}

/* A script's libraries are not checked, since an earlier one may have set $LD_LIBRARY_PATH. */
int check_script_starts(struct check *check, const char *path, struct error *err)
{
	struct start start = { .is_run_by_shell = true, .skips_libraries = true };
	int r = check_start(check, &start, path, CODE_BOOT_SCRIPT, err);

	return MIN(r, 0);
}

/* /init and the boot scripts of initramfs-tools have rules of their own. */
int check_programs(struct check *check, struct error *err)
{
	AUTO(tree_system) struct tree_system tree = tree_system_of(check->tree, err);
	const struct dentry *init = rootfs_find_file(&check->tree->fs, check_init_path(check));
	struct system *system = &tree.sources.system;
	const string_array *paths;
	size_t faults = 0;
	int r = check->checks_all ? tree.sources.list(&tree.sources, &paths) : 1;

	for (size_t i = 0; r == 0 && i < paths->count; i++) {
		const struct dentry *file = rootfs_find_file(&check->tree->fs, paths->items[i]);
		const char *path = paths->items[i];
		const struct binary *binary;

		if (!file || file == init || !mode_is_executable(file->inode->node->mode))
			continue;
		r = system->operations->find(system, path, &binary);
		if (r == 0 && binary_is_program(binary) && !text_starts_with(path, "/scripts/"))
			r = start_program(&(struct start){ .system = system }, path, path);
		if (r != -EUNMET)
			continue;
		if (faults++ < PROGRAMS_SHOWN)
			diagnose_warning(check->diagnostics, err->id ?: "bad-program", path + 1,
					 "%s", error_message(err));
		error_cleanup(err);
		r = 0;
	}
	if (faults > PROGRAMS_SHOWN)
		diagnose_warning(check->diagnostics, "bad-program", "",
				 "%zu more programs would not start", faults - PROGRAMS_SHOWN);
	return MIN(r, 0);
}
