/*
 * Placing what programs and modules need, after all layers. Each path is followed in the sysroot
 * and in the tree at once, since a layer may have a folder where the sysroot has a symlink, or the
 * other way round, and the path must lead to the file all the same. Afterwards there is a warning
 * for each name that leads to another file in the archive than it does where it is installed.
 */
#include "tree/merger.h"

struct walk {
	struct merger *merger;
	const struct sysroot *sysroot;
	const struct need *need;
	const struct installed *at; /* NULL where the sysroot has nothing */
	struct dentry *here;
	unsigned symlinks;
	const struct dentry *last_symlink; /* that has led to the name in hand */
};

static int walk_path(struct walk *walk, const char *path, bool is_last);

static int conflict(const struct walk *walk, const char *problem, const struct dentry *other)
{
	const struct need *need = walk->need;
	AUTO_FREE char *name = need->rest ? path_join(need->path, need->rest) : strdup(need->path);
	struct binding binding = binding_of(other);

	return name ? tree_conflict(&walk->merger->fs->from, name, problem, &binding,
				    walk->merger->err)
		    : error_memory(walk->merger->err);
}

static int create(struct walk *walk, const char *name, const struct node *node,
		  struct dentry **made)
{
	struct dentry *existing = rootfs_child(walk->merger->fs, walk->here, name);
	int r = existing ? merger_note_replacement(walk->merger, existing) : 0;

	if (r < 0)
		return r;
	*made = rootfs_create(walk->merger->fs, walk->here, name, node);
	return *made ? 0 : error_memory(walk->merger->err);
}

/* Goes into a folder by the tree alone, whatever the sysroot has there. */
static int enter(struct walk *walk, const char *path, size_t length)
{
	int r = rootfs_follow(walk->merger->fs, &walk->here, path, length, walk->merger->implied);

	if (r == -ENOMEM)
		return error_memory(walk->merger->err);
	return r == 0 && dentry_is(walk->here, S_IFDIR)
		       ? 0
		       : conflict(walk, "lies below what is not a folder", walk->here);
}

static bool is_same_symlink(const struct dentry *existing, const struct node *node)
{
	return dentry_is(existing, S_IFLNK) && S_ISLNK(node->mode) &&
	       strcmp(existing->inode->node->target, node->target) == 0;
}

static int follow(struct walk *walk, const struct dentry *symlink, bool is_last)
{
	if (++walk->symlinks > SYMLINKS_MAX)
		return conflict(walk, "leads through too many symlinks", symlink);
	return walk_path(walk, symlink->inode->node->target, is_last);
}

/* Goes through a name that is not the last. Whatever the tree has there stays. */
static int pass(struct walk *walk, const struct installed *entry, const char *name)
{
	struct dentry *existing = rootfs_child(walk->merger->fs, walk->here, name);
	const struct installed *end = entry && S_ISLNK(entry->st.st_mode) ? entry->end : entry;
	int r = 0;

	if (end && !S_ISDIR(end->st.st_mode))
		end = NULL;
	if (end && !existing)
		r = create(walk, name, entry->node, &existing);
	if (r == 0)
		r = end && is_same_symlink(existing, entry->node) ? follow(walk, existing, false)
								  : enter(walk, name, strlen(name));
	walk->at = end;
	return r;
}

/*
 * Whether the need may take the name. The symlink that has led here is itself in the way where two
 * folders of the sysroot are one in the tree.
 */
static bool gives_way(const struct walk *walk, const struct dentry *existing)
{
	const struct provenance *from;

	if (!existing || existing == walk->last_symlink)
		return true;
	from = &existing->from;
	if (walk->need->kind == NEED_INDEX)
		return from->line == 0 || from->is_graft;
	return walk->need->kind == NEED_PLAIN && from->layer < walk->need->want->layer;
}

static int arrive(struct walk *walk, const char *name, const struct node *node, bool follows)
{
	struct dentry *existing = rootfs_child(walk->merger->fs, walk->here, name);
	int r = 0;

	if (!is_same_symlink(existing, node)) {
		if (!gives_way(walk, existing))
			return 0;
		r = create(walk, name, node, &existing);
	}
	walk->last_symlink = existing;
	return r == 0 && follows && S_ISLNK(node->mode) ? follow(walk, existing, true) : r;
}

/* Whether a layer that wins has a file or a working symlink at this path. */
static bool is_overridden_at(const struct walk *walk, const char *path)
{
	struct merger *merger = walk->merger;
	struct dentry *at = &merger->fs->root;

	if (rootfs_follow(merger->fs, &at, path, path_name(path) - path, NULL) < 0 ||
	    !dentry_is(at, S_IFDIR))
		return false;
	at = rootfs_child(merger->fs, at, path_name(path));
	return at && at->from.layer != merger->fs->from.layer && !gives_way(walk, at) &&
	       rootfs_find_file(merger->fs, path);
}

/*
 * Where the sysroot has one folder, /lib -> usr/lib, the tree may have two. An override in either
 * holds for both. Returns its path, or NULL.
 */
static const char *override_elsewhere(const struct walk *walk, const struct installed *entry)
{
	const char *outside = entry->path + strlen("/usr"), *rest = outside;
	const struct installed *alias;
	char name[NAME_MAX + 1];

	if (is_overridden_at(walk, entry->path))
		return entry->path;
	if (!path_is_within(entry->path, "/usr") || path_next_name(&rest, name) <= 0)
		return NULL;
	alias = sysroot_known(walk->sysroot, walk->sysroot->root, name);
	return alias && alias->end && path_is_within(entry->path, alias->end->path) &&
			       is_overridden_at(walk, outside)
		       ? outside
		       : NULL;
}

static int step(struct walk *walk, const char *name, bool is_last)
{
	const struct installed *entry = sysroot_known(walk->sysroot, walk->at, name);
	const struct installed *end = entry && S_ISLNK(entry->st.st_mode) ? entry->end : entry;
	const char *override = NULL;

	if (entry && entry->is_private_symlink && !walk->merger->tree->private_file)
		walk->merger->tree->private_file = entry->location;
	if (strcmp(name, ".") == 0)
		return 0;
	if (strcmp(name, "..") == 0) {
		walk->at = walk->at && walk->at->parent ? walk->at->parent : walk->at;
		walk->here = walk->here->parent ?: walk->here;
		return 0;
	}
	if (!is_last || !end || !S_ISREG(end->st.st_mode))
		return pass(walk, entry, name);
	if (!rootfs_child(walk->merger->fs, walk->here, name))
		override = override_elsewhere(walk, entry);
	if (!override)
		return arrive(walk, name, entry->node, true);
	return merger_add_symlink(walk->merger, walk->here, name, override)
		       ? 0
		       : error_memory(walk->merger->err);
}

static int walk_path(struct walk *walk, const char *path, bool is_last)
{
	char name[NAME_MAX + 1];
	int r = 0;

	if (*path == '/' || walk->symlinks == 0) {
		walk->at = walk->sysroot->root;
		walk->here = &walk->merger->fs->root;
	}
	while (r == 0 && path_next_name(&path, name) > 0)
		r = step(walk, name, is_last && path[strspn(path, "/")] == '\0');
	return r;
}

static int place(struct merger *merger, const struct needs *needs, const struct need *need)
{
	struct walk walk = { .merger = merger, .sysroot = &needs->sysroot, .need = need };
	int r;

	merger->fs->from.label = need->want->label;
	merger->fs->from.line = need->want->line;
	merger->fs->from.want_layer = need->want->layer;
	r = walk_path(&walk, need->path, !need->rest);
	if (r == 0 && need->rest)
		r = enter(&walk, need->rest, path_name(need->rest) - need->rest);
	if (r == 0 && need->rest)
		r = arrive(&walk, path_name(need->rest), need->node, false);
	return r < 0 ? r : merger_check_limits(merger);
}

struct dentry_name {
	char text[NEWC_NAMESIZE_MAX];
};

static struct dentry_name name_of(const struct dentry *dentry)
{
	struct dentry_name name;

	dentry_path(dentry, name.text);
	return name;
}

/* Warns if the guest's search for a library finds another file before the one that is meant. */
static void check_link(struct merger *merger, const struct need *link)
{
	const struct dentry *meant = rootfs_find_file(merger->fs, link->node->target);
	const struct dentry *found = NULL;
	char path[PATH_MAX];

	for (const char *folders = link->search_path; !found && search_path_next(&folders, path);)
		if (search_path_append(path, link->rest))
			found = rootfs_find_file(merger->fs, path);
	if (!meant || !found || node_is_alike(meant->inode->node, found->inode->node))
		return;
	if (link->is_stray)
		diagnose_warning(merger->diagnostics, "shadowed", "",
				 "%s: unless it sets LD_LIBRARY_PATH, %s gets /%s instead of /%s",
				 link->want->label, link->want->name, name_of(found).text,
				 name_of(meant).text);
	else if (link->kind == NEED_SPARE)

		diagnose_warning(
			merger->diagnostics, "shadowed", "",
			"%s: until the guest mounts /proc, %s gets /%s instead of its own /%s",
			link->want->label, link->want->name, name_of(found).text,
			name_of(meant).text);
	else if (found->from.layer == merger->fs->from.layer)
		diagnose_warning(
			merger->diagnostics, "shadowed", "",
			"%s: %s gets /%s instead of /%s, since the guest has no ld.so.cache",
			link->want->label, link->want->name, name_of(found).text,
			name_of(meant).text);
}

/* A file of the user's own is taken to be meant; a base image's or an applet of busybox is not. */
static bool hides_program(const struct merger *merger, const struct need *need,
			  const struct dentry *found)
{
	const struct want *want = need->want;
	const struct layer *layer = &merger->tree->stack->layers.items[found->from.layer - 1];

	return want->kind == WANT_PROGRAM && want->layer == 0 &&
	       strcmp(path_name(need->path), path_name(want->name)) == 0 &&
	       found->inode->node->size != need->node->size &&
	       (layer->container || strcmp(found->name, need->node->name) != 0);
}

/* Warns if a need's own path leads to another file, and returns whether it has. */
static bool check_path(struct merger *merger, const struct need *need)
{
	const struct dentry *found = rootfs_find_file(merger->fs, need->path);

	if (!found || !S_ISREG(need->node->mode) || node_is_alike(found->inode->node, need->node))
		return false;
	if (found->from.layer == merger->fs->from.layer)
		diagnose_warning(merger->diagnostics, "shadowed", "",
				 "%s: %s needs %s, but %s has made that lead to /%s",
				 need->want->label, need->want->name, need->path, found->from.label,
				 name_of(found).text);
	else if (hides_program(merger, need, found))
		diagnose_warning(
			merger->diagnostics, "shadowed", "",
			"--program %s is overridden by /%s of %s; to override that instead, name "
			"the program in a later list",
			need->want->name, name_of(found).text, found->from.label);
	else
		return false;
	return true;
}

int merge_needs(struct merger *merger, const struct needs *needs)
{
	const struct want *told = NULL; /* one warning is enough for a want */
	int r = 0;

	for (enum need_kind kind = NEED_PLAIN; kind <= NEED_INDEX; kind++) {
		if (r == 0 && kind == NEED_INDEX && needs->module_folder)
			r = merge_check_modules(merger, needs);
		array_each(need, &needs->list)
			if (r == 0 && (*need)->kind == kind)
				r = place(merger, needs, *need);
	}
	if (r < 0)
		return r;
	array_each(need, &needs->list)
		if ((*need)->search_path)
			check_link(merger, *need);
		else if (!(*need)->rest && (*need)->want != told && check_path(merger, *need))
			told = (*need)->want;
	return 0;
}
