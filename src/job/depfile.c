#include "job/depfile.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/io.h"
#include "image/access.h"
#include "source/list/parse.h"
#include "tree/inputs.h"

/* No file has this name, so a rule that depends on it always runs. */
#define NEVER_MADE ".vcpio-always"
/* Ninja takes "/" for an empty name, which is always out of date. */
#define ROOT_FOR_NINJA "/proc/self/root"
#define ESCAPED " #:"
#define INEXPRESSIBLE ";|=%*?\"'&^<>`"

/* What this very run changes. */
struct own_places {
	const struct target *output;
	struct stat cwd, output_folder, depfile_folder;
};

struct rule {
	struct own_places own;
	const char *cwd;
	struct diagnostics *diagnostics;
	string_array names;
	struct table known;
	struct arena arena;
};

static void rule_cleanup(struct rule *rule)
{
	free(rule->names.items);
	table_cleanup(&rule->known);
	arena_cleanup(&rule->arena);
}

static void stat_folder_of(const char *path, struct stat *st)
{
	AUTO_FREE char *folder = path_folder(path);

	if (!folder || stat(folder, st) < 0)
		*st = (struct stat){ 0 };
}

static struct own_places own_places_of(const struct depfile *depfile)
{
	struct own_places own = { .output = depfile->output };

	stat_folder_of("name", &own.cwd);
	stat_folder_of(depfile->output->path, &own.output_folder);
	stat_folder_of(depfile->target.path, &own.depfile_folder);
	return own;
}

static bool is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_written_in(const struct own_places *own, const struct stat *folder)
{
	return is_same(folder, &own->output_folder) || is_same(folder, &own->depfile_folder);
}

static bool is_output(const struct own_places *own, const struct stamp *stamp)
{
	return stamp && own->output->exists && stamp->dev == own->output->st.st_dev &&
	       stamp->ino == own->output->st.st_ino;
}

/* Whether make and ninja both read the name back as it is. */
static bool is_expressible(const char *name)
{
	const char *bracket = strchr(name, '[');

	for (const char *at = name; *at; at++)
		if (iscntrl((unsigned char)*at) || strchr(INEXPRESSIBLE, *at) ||
		    (*at == '\\' && !isalnum((unsigned char)at[1])))
			return false;
	return *name != '~' && !strchr(") :", name[strlen(name) - 1]) &&
	       !(bracket && strchr(bracket, ']'));
}

/* Make knows a file by its spelling, and its own rules spell it from the working directory. */
static const char *as_make_spells(const struct rule *rule, const char *path,
				  char tidy[LOCATION_MAX])
{
	size_t length = strlen(rule->cwd);

	if (strlen(path) >= LOCATION_MAX - 1)
		return path;
	*tidy = '/';
	path_tidy(path, tidy + 1);
	if (tidy[1] == '\0')
		return ROOT_FOR_NINJA;
	if (length == 1 || !path_is_within(tidy, rule->cwd))
		return tidy;
	return tidy[length] ? tidy + length + 1 : ".";
}

/* A build keeps adding files to the folders that it works in, so those are no mere parents. */
static int add_input(void *context, const char *path, enum input_kind kind,
		     const struct stamp *stamp)
{
	struct rule *rule = context;
	char room[LOCATION_MAX];
	const char *name = as_make_spells(rule, path, room);
	struct stat st;

	if (string_set_has(&rule->known, name) || is_output(&rule->own, stamp))
		return 0;
	if (kind == INPUT_PARENT &&
	    (stat(path, &st) < 0 || is_written_in(&rule->own, &st) || is_same(&st, &rule->own.cwd)))
		return 0;
	if (!is_expressible(name)) {
		if (string_set_has(&rule->known, NEVER_MADE))
			return 0;
		diagnose_warning(
			rule->diagnostics, "depfile-name", name,
			"--depfile: a rule cannot name %s, so it will run every time; rename "
			"or exclude that",
			name);
		name = NEVER_MADE;
	}
	name = arena_string(&rule->arena, name);
	return name && string_set_add(&rule->known, name) == 0 ? array_push(&rule->names, name)
							       : -ENOMEM;
}

static void put_name(FILE *out, const char *name)
{
	for (; *name; name++) {
		if (strchr(ESCAPED, *name) || *name == '$')
			fputc(*name == '$' ? '$' : '\\', out);
		fputc(*name, out);
	}
}

/* With a rule of its own, an input that is gone is a reason to run, and no error. */
static void put_rule(FILE *out, const char *output, const string_array *names)
{
	put_name(out, output);
	fputc(':', out);
	array_each(name, names) {
		fputs(" \\\n ", out);
		put_name(out, *name);
	}
	fputc('\n', out);
	array_each(name, names) {
		put_name(out, *name);
		fputs(":\n", out);
	}
}

int depfile_compose(struct depfile *depfile, const struct builder *builder, const struct tree *tree,
		    struct error *err)
{
	AUTO(rule)
	struct rule rule = { .own = own_places_of(depfile),
			     .cwd = builder->recipe.cwd,
			     .diagnostics = builder->env->diagnostics };
	const char *kernel = builder->request->stage.entry.kernel;
	AUTO_FREE char *absolute = kernel ? path_absolute(rule.cwd, kernel) : NULL;
	int r = tree_each_input(tree, add_input, &rule);
	FILE *out;

	if (r == 0 && kernel)
		r = absolute ? add_input(&rule, absolute, INPUT_READ, NULL) : -ENOMEM;
	if (r < 0)
		return error_cause(err, r, "%s: cannot list the inputs", depfile->target.label);
	free(TAKE(depfile->text));
	out = open_memstream(&depfile->text, &depfile->size);
	if (!out)
		return error_memory(err);
	put_rule(out, builder->request->output, &rule.names);
	return ferror(out) | fclose(out) ? error_memory(err) : 0;
}

/* A rule has a line for its target, a line for each name, and then an empty rule for each name. */
bool depfile_is_rule(int fd)
{
	AUTO(array) byte_array text = { 0 };
	size_t names = 0, rules = 0;
	char *rest, *line;

	if (io_read_all(fd, &text, LIST_SIZE_MAX) < 0 || strlen(text.items) != text.count)
		return false;
	rest = text.items;
	line = strsep(&rest, "\n");
	if (fnmatch("?*:?( \\)", line, FNM_EXTMATCH | FNM_NOESCAPE) != 0)
		return false;
	while ((line = strsep(&rest, "\n")) && *line) {
		if (*line == ' ' && rules == 0)
			names++;
		else if (line[strlen(line) - 1] == ':')
			rules++;
		else
			return false;
	}
	return !rest && names == rules;
}

int depfile_open(struct depfile *depfile, const char *path, const struct target *output,
		 struct error *err)
{
	AUTO_FREE char *folder = NULL;
	int r;

	if (!output->path)
		return error_set(err, -EINVAL, "%s: is not a file, which --depfile needs",
				 output->label);
	depfile->output = output;
	r = target_find_file(path, &depfile->target, err);
	if (r < 0)
		return r;
	folder = path_folder(depfile->target.path);
	if (!folder || faccessat(AT_FDCWD, folder, R_OK | W_OK | X_OK, AT_EACCESS) < 0)
		return error_errno(err, "%s: cannot create a file beside it", path);
	return 0;
}

void depfile_cleanup(struct depfile *depfile)
{
	target_cleanup(&depfile->target);
	free(depfile->text);
}

/* Whether a folder keeps someone from the archive, but not from the depfile. */
static bool is_easier_to_reach(const struct depfile *depfile)
{
	AUTO_FREE char *own = path_folder(depfile->target.path),
		       *other = path_folder(depfile->output->path);
	AUTO_FREE char *real_own = own ? realpath(own, NULL) : NULL;
	AUTO_FREE char *real_other = other ? realpath(other, NULL) : NULL;

	return !real_own || !real_other ||
	       (!path_is_within(real_own, real_other) && !access_reaches_all(real_other));
}

/* It names the archive's sources, so it takes the archive's group and ACL, and no wider a mode. */
static int save_text(const struct depfile *depfile, const struct save_options *save,
		     struct error *err)
{
	AUTO(target) struct target archive = TARGET_INIT;
	struct save_options options = { .model = &archive,
					.no_sync = true,
					.diagnostics = save->diagnostics };
	struct memory_image image = memory_image_of(depfile->text, depfile->size);
	AUTO(prepared) struct prepared prepared = PREPARED_INIT;
	int r = target_find_file(depfile->output->label, &archive, err);

	if (r < 0)
		return r;
	archive.st.st_uid = geteuid();
	archive.st.st_mode &=
		(is_easier_to_reach(depfile) ? MODE_PRIVATE : MODE_PUBLIC) & ~save->mode.umask;
	if (depfile->target.exists)
		archive.st.st_mode &= depfile->target.st.st_mode;
	r = image_prepare(&image.image, &depfile->target, &options, &prepared, err);
	return r < 0 || !prepared.file ? r : publish_commit(prepared.file, err);
}

struct dater {
	struct own_places own;
	int64_t oldest_change; /* the least mtime of the inputs that changed after their read */
};

static int note_if_changed(void *context, const char *path, enum input_kind kind,
			   const struct stamp *stamp)
{
	struct dater *dater = context;
	struct stamp now;
	struct stat st;

	if (!stamp || is_output(&dater->own, stamp) || stat(path, &st) < 0 ||
	    is_written_in(&dater->own, &st))
		return 0;
	now = stamp_of(&st);
	if (!stamp_equal(&now, stamp))
		dater->oldest_change = MIN(dater->oldest_change, now.mtime);
	return 0;
}

/* An edit is either seen here, or comes in a later tick of the clock than the archive's mtime. */
static int date_output(const struct depfile *depfile, const struct tree *tree, struct error *err)
{
	const struct target *output = depfile->output;
	struct dater dater = { .own = own_places_of(depfile), .oldest_change = INT64_MAX };
	struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { 0 } };
	struct stat st;
	int r;

	if (utimensat(AT_FDCWD, output->path, NULL, 0) < 0 || stat(output->path, &st) < 0)
		return error_errno(err, "%s: cannot set its time", output->label);
	stamp_settle(stamp_of(&st).ctime);
	r = tree_each_input(tree, note_if_changed, &dater);
	if (r < 0)
		return error_cause(err, r, "%s: cannot list the inputs", depfile->target.label);
	if (dater.oldest_change == INT64_MAX)
		return 0;
	times[1] = clock_timespec(MAX(dater.oldest_change, SECOND) - SECOND);
	return utimensat(AT_FDCWD, output->path, times, 0) < 0
		       ? error_errno(err, "%s: cannot set its time", output->label)
		       : 0;
}

int depfile_save(const struct depfile *depfile, const struct tree *tree,
		 const struct save_options *save, struct error *err)
{
	int r = save_text(depfile, save, err);

	return r < 0 ? r : date_output(depfile, tree, err);
}
