/*
 * Where installed files and those of the sources meet, a program may get a library of each, and
 * these may not fit together. So programs are started in the tree itself: those of the sources
 * before the needs are placed, and afterwards all that have worked, with the wanted ones.
 */
#include "deps/start.h"
#include "tree/merger.h"
#include "tree/system.h"

/* One cause, such as an old libc, may stop hundreds of programs. */
#define FAULTS_SHOWN 3

static int try_start(struct tree_system *system, const char *name, const char *path)
{
	struct start start = { .system = &system->sources.system, .is_run_by_shell = true };

	return start_program(&start, name, path);
}

/* A digest of all that the check would look at. */
static uint64_t digest_of(struct sources *sources, const string_array *paths,
			  const struct needs *needs)
{
	uint64_t digest = (uintptr_t)needs;

	array_each(path, paths)
		digest = hash_string(*path, digest ^ sources->version(sources, *path));
	return digest | 1;
}

int merge_find_working(struct merger *merger, struct tree_system *system,
		       const struct tree *earlier, string_array *working)
{
	struct tree *tree = merger->tree;
	struct sources *sources = &system->sources;
	const string_array *paths;
	int r;

	if (!tree->needs->meets_sources)
		return 0;
	r = sources->list(sources, &paths);
	if (r < 0)
		return r;
	tree->starts_digest = digest_of(sources, paths, tree->needs);
	if (earlier && earlier->needs == tree->needs &&
	    earlier->starts_digest == tree->starts_digest)
		return 0;
	array_each(path, paths) {
		const struct binary *binary;

		r = sources->system.operations->find(&sources->system, *path, &binary);
		/* A script works if its interpreter does. */
		if (r == 0 && (!binary || !binary->dynamic.needed || !binary_is_program(binary)))
			continue;
		r = r ?: try_start(system, *path, *path);
		if (r < 0 && r != -EUNMET)
			return r;
		if (r == 0 && array_push(working, *path) < 0)
			return error_memory(merger->err);
	}
	error_cleanup(merger->err);
	return 1;
}

static bool is_conflict(const struct error *err)
{
	return err->id && strcmp(err->id, CODE_LIBRARY_CONFLICT) == 0;
}

/* Whether the user has removed the program, or put another file in its place. */
static bool is_given_up(struct merger *merger, const struct started *program)
{
	const struct dentry *file = rootfs_find_file(merger->fs, program->path);

	return !file || (program->is_installed && file->from.layer != merger->fs->from.layer);
}

static int check_wanted(struct merger *merger, struct tree_system *system)
{
	AUTO(error) struct error faults = { 0 };
	unsigned count = 0;

	array_each(program, &merger->tree->needs->started) {
		int r = count == FAULTS_SHOWN || is_given_up(merger, program)
				? 0
				: try_start(system, program->name, program->path);

		if (r < 0 && r != -EUNMET)
			return r;
		/* --exclude and whiteouts leave out even what a program needs. */
		if (r < 0 && (is_conflict(merger->err) ||
			      !(merger->has_removed_need || merger->tree->needs->lacks_excluded))) {
			count++;
			want_add_context(program->want, merger->err);
			error_append(&faults, merger->err);
		}
	}
	error_cleanup(merger->err);
	return count == 0 ? 0
			  : error_coded(merger->err, -EUNMET, faults.id,
					"%s; name the program in a list behind that source, so "
					"that its own libraries win, or choose "
					"a matching system with --sysroot",
					error_message(&faults));
}

int merge_check_starts(struct merger *merger, struct tree_system *system,
		       const string_array *working)
{
	AUTO(error) struct error faults = { 0 };
	unsigned count = 0;
	int r = check_wanted(merger, system);

	for (size_t i = 0; r == 0 && count < FAULTS_SHOWN && i < working->count; i++) {
		r = try_start(system, working->items[i], working->items[i]);
		if (r == -EUNMET) {
			r = 0;
			count++;
			error_append(&faults, merger->err);
		}
	}
	return r < 0 || count == 0 ? r
				   : error_coded(merger->err, -EUNMET, CODE_LIBRARY_CONFLICT,
						 "what is added would stop programs that work "
						 "without it: %s; name it before their source, "
						 "so that their libraries win, or name them with "
						 "it, or choose a matching system with --sysroot",
						 error_message(&faults));
}
