#include "tree/probes.h"

#include <fcntl.h>
#include <string.h>

#include "base/hash.h"
#include "tree/access.h"
#include "tree/listing.h"
#include "tree/resolve.h"

static bool same_string(const void *a, const void *b)
{
	return strcmp(a, b) == 0;
}

static struct probe probe_of(const char *path, const struct stat *st, bool is_above)
{
	struct access_target target = {
		.folder = AT_FDCWD, .location = "", .name = path, .st = st
	};

	return (struct probe){ .path = path,
			       .stamp = stamp_of(st),
			       .is_folder = S_ISDIR(st->st_mode),
			       .is_above = is_above,
			       .is_public = is_above && access_is_public(&target, S_IXOTH) };
}

static int add(struct probes *probes, const char *path, const struct stat *st, bool is_above)
{
	char *kept = arena_string(&probes->arena, path);

	if (!kept || array_push(&probes->list, probe_of(kept, st, is_above)) < 0)
		return -ENOMEM;
	if (!is_above)
		return 0;
	probes->is_private |= !array_last(&probes->list)->is_public;
	return table_add(&probes->above, hash_string(kept, 0), kept);
}

/* Cuts `path` back as it goes. */
static int add_folders_above(struct probes *probes, char *path)
{
	int r = 0;

	while (r == 0 && strcmp(path, "/") != 0) {
		char *slash = strrchr(path, '/');
		struct stat st;

		slash[slash == path] = '\0';
		if (table_find(&probes->above, hash_string(path, 0), same_string, path))
			break;
		r = checked(stat(path, &st));
		if (r == 0)
			r = add(probes, path, &st, true);
	}
	return r;
}

int probes_follow(struct probes *probes, const char *path, const char **canonical, struct stat *st,
		  struct error *err)
{
	struct resolved real;
	int r = resolve_path(path, probes->inherited, &real);

	if (r == 0)
		r = checked(stat(real.path, st));
	if (r == -EOWNMOUNT)
		return error_set(err, -ELOOP, "%s: leads into this very mount", path);
	if (r == 0) {
		*canonical = arena_string(&probes->arena, real.path);
		r = *canonical ? add(probes, path, st, false) : -ENOMEM;
	}
	if (r == 0) {
		array_last(&probes->list)->is_inherited = real.is_inherited;
		r = add_folders_above(probes, real.path);
	}
	return r < 0 ? resolve_fail(path, r, err) : 0;
}

int probes_describe_file(struct probes *probes, const char *canonical, const struct stat *st,
			 const struct rules *rules, struct node *node, struct error *err)
{
	struct access_target target = {
		.folder = AT_FDCWD, .location = "", .name = canonical, .st = st
	};
	int r = access_check_readable(&target, geteuid());

	if (r < 0)
		return error_cause(err, r, "%s: cannot read", canonical);
	probes->is_private |= !access_is_public(&target, S_IROTH);
	*node = (struct node){ .name = "", .location = canonical };
	node_describe(node, st, rules, &rules->owner);
	node->flags &= ~NODE_LINKED;
	return 0;
}

static int probe_stat(const struct probes *probes, const struct probe *probe, struct stat *st)
{
	struct resolved real;
	int r;

	if (!probe->is_inherited)
		return checked(stat(probe->path, st));
	r = resolve_path(probe->path, probes->inherited, &real);
	return r < 0 ? r : checked(stat(real.path, st));
}

static bool probe_holds(const struct probes *probes, const struct probe *probe)
{
	struct probe now;
	struct stat st;

	if (probe_stat(probes, probe, &st) < 0)
		return false;
	now = probe_of(probe->path, &st, probe->is_above);
	if (!probe->is_folder)
		return stamp_equal(&now.stamp, &probe->stamp);
	return now.is_folder && now.stamp.dev == probe->stamp.dev &&
	       now.stamp.ino == probe->stamp.ino && now.is_public == probe->is_public;
}

bool probes_changed(const struct probes *probes)
{
	array_each(probe, &probes->list)
		if (!probe_holds(probes, probe))
			return true;
	return false;
}

void probes_cleanup(struct probes *probes)
{
	free(probes->list.items);
	table_cleanup(&probes->above);
	arena_cleanup(&probes->arena);
}
