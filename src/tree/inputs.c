#include "tree/inputs.h"

struct visitor {
	input_fn visit;
	void *context;
};

static int visit_contents(void *context, const struct contents *contents)
{
	const struct visitor *visitor = context;
	int r = visitor->visit(visitor->context, contents->self.location, INPUT_READ,
			       &contents->self.stamp);

	for (size_t i = 0; r == 0 && i < contents->count; i++) {
		const struct node *node = &contents->nodes[i];
		AUTO_FREE char *path = NULL;

		if (!S_ISREG(node->mode))
			continue;
		path = path_join(contents->self.location, node->name);
		r = path ? visitor->visit(visitor->context, path, INPUT_READ, &node->stamp)
			 : -ENOMEM;
	}
	return r;
}

bool is_out_of_reach(int code)
{
	return code == -ENOENT || code == -ENOTDIR || code == -ELOOP || code == -EACCES ||
	       code == -ENAMETOOLONG;
}

/* What is missing can appear only by a change to the nearest folder that is there. */
static int visit_nearest(const struct visitor *visitor, const char *missing)
{
	AUTO_FREE char *folder = path_folder(missing);
	struct stat st = { 0 };

	if (!folder || (stat(folder, &st) < 0 && !is_out_of_reach(-errno)))
		return negative_errno();
	if (strcmp(folder, missing) != 0 && !S_ISDIR(st.st_mode))
		return visit_nearest(visitor, folder);
	return visitor->visit(visitor->context, folder, INPUT_READ, NULL);
}

/* A symlink that is pointed elsewhere changes only its folder. `left` bounds how many are read. */
static int visit_symlinks(const struct visitor *visitor, const char *path, unsigned *left)
{
	AUTO_FREE char *folder = path_folder(path), *onward = NULL;
	char target[PATH_MAX] = "";
	int r;

	if (!folder)
		return -ENOMEM;
	r = strcmp(folder, path) == 0 ? 0 : visit_symlinks(visitor, folder, left);
	if (r < 0 || *left == 0)
		return r;
	if (readlink(path, target, sizeof(target) - 1) < 0)
		return errno == EINVAL || is_out_of_reach(-errno) ? 0 : negative_errno();
	--*left;
	r = visitor->visit(visitor->context, folder, INPUT_PARENT, NULL);
	onward = path_absolute(folder, target);
	return r < 0 ? r : onward ? visit_symlinks(visitor, onward, left) : -ENOMEM;
}

static int visit_tracked(const struct visitor *visitor, const struct tracked_path *item)
{
	AUTO_FREE char *folder = NULL;
	int r = 0;

	/* The time of /dev/null, which stands for an empty file, is that of the boot. */
	if (item->is_above || path_is_within(item->path, "/dev/null"))
		return 0;
	if (!item->is_redirected)
		r = visit_symlinks(visitor, item->path, &(unsigned){ SYMLINKS_MAX });
	if (r < 0 || item->is_missing)
		return r < 0 ? r : visit_nearest(visitor, item->path);
	if (!item->is_folder)
		r = visitor->visit(visitor->context, item->path, INPUT_READ, &item->stamp);
	folder = path_folder(item->path);
	if (r == 0)
		r = folder ? visitor->visit(visitor->context, folder, INPUT_PARENT, NULL) : -ENOMEM;
	return r;
}

int tree_each_input(const struct tree *tree, input_fn visit, void *context)
{
	const struct stack *stack = tree->stack;
	struct visitor visitor = { .visit = visit, .context = context };
	int r = stack_each_contents(stack, visit_contents, &visitor);

	array_each(item, &stack->tracked.list)
		if (r == 0)
			r = visit_tracked(&visitor, item);
	for (size_t i = 0; r == 0 && tree->needs && i < tree->needs->sysroot.all.count; i++) {
		const struct installed *entry = tree->needs->sysroot.all.items[i];
		struct stamp stamp = stamp_of(&entry->st);

		if (S_ISREG(entry->st.st_mode) || entry->is_searched)
			r = visit(context, entry->location, INPUT_READ, &stamp);
		if (r == 0 && S_ISREG(entry->st.st_mode))
			r = visit(context, entry->parent->location, INPUT_PARENT, NULL);
	}
	return r;
}

static uint64_t hash_identity(uint64_t dev, uint64_t ino)
{
	return ino ^ dev << 32 ^ dev >> 32;
}

static bool has_identity(const void *item, const void *key)
{
	const struct file_roles *a = item, *b = key;

	return a->dev == b->dev && a->ino == b->ino;
}

static struct file_roles *find_file(const struct table *files, uint64_t dev, uint64_t ino)
{
	return table_find(files, hash_identity(dev, ino), has_identity,
			  &(struct file_roles){ .dev = dev, .ino = ino });
}

static void add_roles(const struct table *files, const struct stamp *stamp, unsigned roles)
{
	struct file_roles *file = find_file(files, stamp->dev, stamp->ino);

	if (file)
		file->roles |= roles;
}

static int add_folder_roles(void *files, const struct contents *contents)
{
	for (size_t i = 0; i < contents->count; i++)
		add_roles(files, &contents->nodes[i].stamp, 1U << ROLE_IN_FOLDER);
	return 0;
}

static enum role role_of(const struct layer *layer)
{
	if (!layer->container)
		return ROLE_LIST;
	if (!layer->initramfs)
		return ROLE_TAR;
	if (layer->container->format == FORMAT_UKI)
		return ROLE_UKI;
	return layer->initramfs->is_flattened && layer->drops_members ? ROLE_PARTIAL_IMAGE
								      : ROLE_IMAGE;
}

/* A list may name a mounted archive. Each other filesystem is looked at only once. */
static int ask_located_mounts(const struct stack *stack, struct file_roles *files, size_t count,
			      struct error *err)
{
	AUTO(table) struct table ordinary = { 0 };
	int r = 0;

	array_each(item, &stack->tracked.list) {
		AUTO(remote) struct remote *remote = NULL;

		/* Of the files on dracut-cpio's input, only the last component is kept. */
		if (r < 0 || *item->path != '/' || !(item->roles & 1U << ROLE_LOCATION) ||
		    item->is_folder || set_has(&ordinary, item->stamp.dev))
			continue;
		r = remote_open(item->path, &remote, err);
		if (remote)
			r = remote_find_roles(remote, files, count, err);
		else
			set_add(&ordinary, item->stamp.dev);
	}
	return r;
}

int tree_find_roles(const struct tree *tree, struct file_roles *files, size_t count,
		    struct error *err)
{
	AUTO(table) struct table asked = { 0 };

	assert(tree->stack);
	if (count == 0)
		return 0;
	for (struct file_roles *file = files; file < files + count; file++)
		if (!find_file(&asked, file->dev, file->ino) &&
		    table_add(&asked, hash_identity(file->dev, file->ino), file) < 0)
			return error_memory(err);
	for (const struct stack *stack = tree->stack; stack; stack = stack->common) {
		if (ask_located_mounts(stack, files, count, err) < 0)
			return err->code;
		stack_each_contents(stack, add_folder_roles, &asked);
		array_each(item, &stack->tracked.list)
			add_roles(&asked, &item->stamp, item->roles);
	}
	if (tree->needs)
		array_each(item, &tree->needs->sysroot.tracked.list)
			add_roles(&asked, &item->stamp, item->roles);
	array_each(layer, &tree->stack->layers) {
		const struct remote *remote = layer->container ? layer->container->remote : NULL;
		int r = remote ? remote_find_roles(remote, files, count, err) : 0;

		if (r < 0)
			return r;
		add_roles(&asked, &layer->identity, 1U << role_of(layer));
		if (layer->container)
			array_each(twin, &layer->container->store.twins)
				add_roles(&asked, *twin, 1U << ROLE_TWIN);
	}
	for (struct file_roles *file = files; file < files + count; file++)
		file->roles |= find_file(&asked, file->dev, file->ino)->roles;
	return 0;
}
