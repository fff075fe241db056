#include "source/tracked.h"

#include <fcntl.h>
#include <string.h>

#include "image/access.h"
#include "source/folder/contents.h"

static struct tracked_path tracked_path_of(const char *path, const struct stat *st, bool is_above)
{
	struct access_target target = {
		.folder = AT_FDCWD, .location = "", .name = path, .st = st
	};

	return (struct tracked_path){ .path = path,
				      .stamp = stamp_of(st),
				      .is_folder = S_ISDIR(st->st_mode),
				      .is_above = is_above,
				      .is_public = is_above && access_is_public(&target, S_IXOTH) };
}

static int add(struct tracked *tracked, const char *path, const struct stat *st, bool is_above)
{
	char *kept = arena_string(&tracked->arena, path);

	if (!kept || array_push(&tracked->list, tracked_path_of(kept, st, is_above)) < 0)
		return -ENOMEM;
	if (!is_above)
		return 0;
	if (!tracked->private_file && !array_last(&tracked->list)->is_public)
		tracked->private_file = kept;
	return string_set_add(&tracked->above, kept);
}

/* Cuts `path` back as it goes. */
static int add_folders_above(struct tracked *tracked, char *path)
{
	int r = 0;

	while (r == 0 && strcmp(path, "/") != 0) {
		char *slash = strrchr(path, '/');
		struct stat st;

		slash[slash == path] = '\0';
		if (string_set_has(&tracked->above, path))
			break;
		r = checked(stat(path, &st));
		if (r == 0)
			r = add(tracked, path, &st, true);
	}
	return r;
}

int tracked_follow(struct tracked *tracked, const char *path, const char **canonical,
		   struct stat *st, struct error *err)
{
	struct resolved real;
	int r = resolve_path(path, tracked->inherited, &real);

	if (r == 0)
		r = checked(stat(real.path, st));
	if (r == -EOWNMOUNT)
		return error_set(err, -ELOOP, "%s: leads into this very mount", path);
	if (r == 0) {
		*canonical = arena_string(&tracked->arena, real.path);
		r = *canonical ? add(tracked, path, st, false) : -ENOMEM;
	}
	if (r == 0) {
		array_last(&tracked->list)->is_redirected = real.is_redirected;
		r = add_folders_above(tracked, real.path);
	}
	return r < 0 ? resolve_fail(path, r, err) : 0;
}

static bool is_missing(const struct tracked *tracked, const char *path)
{
	struct resolved real;
	int r = resolve_path(path, tracked->inherited, &real);

	return r == -ENOENT || r == -ENOTDIR;
}

int tracked_note_missing(struct tracked *tracked, const char *path)
{
	struct tracked_path item = { .is_missing = true };

	if (!is_missing(tracked, path))
		return 0;
	item.path = arena_string(&tracked->arena, path);
	return item.path && array_push(&tracked->list, item) == 0 ? 1 : -ENOMEM;
}

int tracked_describe_file(struct tracked *tracked, const char *canonical, const struct stat *st,
			  const struct rules *rules, struct node *node, struct error *err)
{
	struct access_target target = {
		.folder = AT_FDCWD, .location = "", .name = canonical, .st = st
	};
	int r = access_check_readable(&target, geteuid());

	if (r < 0)
		return error_cause(err, r, "%s: cannot read", canonical);
	if (!tracked->private_file && !access_is_public(&target, S_IROTH))
		tracked->private_file = canonical;
	*node = (struct node){ .name = "", .location = canonical };
	node_describe(node, st, rules, &rules->owner);
	node->flags &= ~NODE_LINKED;
	if (access_has_capabilities(&target))
		node->flags |= NODE_CAPABLE;
	return 0;
}

int tracked_add_file(struct tracked *tracked, const char *canonical, const struct stamp *stamp,
		     enum role role)
{
	return array_push(
		&tracked->list,
		((struct tracked_path){ .path = canonical, .stamp = *stamp, .roles = 1U << role }));
}

int tracked_add_folder(struct tracked *tracked, const char *canonical)
{
	const char *private_file = tracked->private_file;
	char path[PATH_MAX + sizeof("/.")];
	int r;

	/* The folders above come first: a snapshot had better stay out of the folder itself. */
	stpcpy(path, canonical);
	r = add_folders_above(tracked, path);
	stpcpy(stpcpy(path, canonical), canonical[1] ? "/." : ".");
	if (r == 0)
		r = add_folders_above(tracked, path);
	tracked->private_file = private_file;
	return r == -ENOMEM ? r : 0;
}

static bool tracked_path_holds(const struct tracked *tracked, const struct tracked_path *item)
{
	struct tracked_path now;
	struct resolved real;
	struct stat st;

	if (item->is_missing)
		return is_missing(tracked, item->path);
	if ((item->is_redirected && resolve_path(item->path, tracked->inherited, &real) < 0) ||
	    stat(item->is_redirected ? real.path : item->path, &st) < 0)
		return false;
	now = tracked_path_of(item->path, &st, item->is_above);
	if (!item->is_folder)
		return stamp_equal(&now.stamp, &item->stamp);
	return now.is_folder && now.stamp.dev == item->stamp.dev &&
	       now.stamp.ino == item->stamp.ino && now.is_public == item->is_public;
}

bool tracked_changed(const struct tracked *tracked)
{
	array_each(item, &tracked->list)
		if (!tracked_path_holds(tracked, item))
			return true;
	return tracked->is_incomplete;
}

void tracked_cleanup(struct tracked *tracked)
{
	free(tracked->list.items);
	table_cleanup(&tracked->above);
	arena_cleanup(&tracked->arena);
}
