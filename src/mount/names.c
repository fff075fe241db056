#include "mount/names.h"

#include <stdio.h>
#include <string.h>

bool mount_name_allows_reflink(const char *archive)
{
	return strcmp(archive, REFLINK_NAME) != 0 && strcmp(archive, SNAPSHOT_NAME) != 0 &&
	       strcmp(archive, VIRTUAL_NAME) != 0;
}

/* Adds it to the root, and returns it for any further details. */
static struct name *add(struct names *names, const char *text, enum node_kind kind, ino_t ino,
			mode_t type)
{
	struct name *name = &names->items[names->count++];

	assert(names->count <= COUNT_OF(names->items));
	*name = (struct name){
		.folder = FUSE_ROOT_ID,
		.text = text,
		.id = NODE_ID(kind, kind == KIND_OUT ? 0 : ino),
		.ino = ino,
		.type = type,
	};
	return name;
}

static void add_reflink(struct names *names, const char *archive)
{
	struct name *folder = add(names, VIRTUAL_NAME, KIND_FOLDER, INO_VIRTUAL, S_IFDIR);

	folder->is_hidden = true;
	add(names, archive, KIND_ARCHIVE, INO_ARCHIVE, S_IFREG)->folder = folder->id;
	add(names, SNAPSHOT_NAME, KIND_SNAPSHOT_LINK, INO_SNAPSHOT, S_IFLNK)->is_hidden = true;
	add(names, REFLINK_NAME, KIND_LINK, INO_REFLINK, S_IFLNK)->target = SNAPSHOT_NAME;
}

void names_init(struct names *names, const struct mount_options *options, bool out_is_link)
{
	snprintf(names->archive_target, sizeof(names->archive_target), REFLINK_NAME "/%s",
		 options->name);
	if (options->as_link)
		add(names, options->name, KIND_LINK, INO_ARCHIVE_LINK, S_IFLNK)->target =
			names->archive_target;
	else
		add(names, options->name, KIND_ARCHIVE, INO_ARCHIVE, S_IFREG);
	add(names, STATUS_NAME, KIND_STATUS, INO_STATUS, S_IFREG);
	if (options->outdir && out_is_link)
		add(names, OUT_NAME, KIND_LINK, INO_OUT, S_IFLNK)->target = options->outdir;
	else if (options->outdir && options->live.each)
		add(names, OUT_NAME, KIND_LINK, INO_OUT, S_IFLNK)->target = "../" FLEET_OUT_NAME;
	else if (options->outdir)
		add(names, OUT_NAME, KIND_OUT, INO_OUT, S_IFDIR);
	if (mount_name_allows_reflink(options->name))
		add_reflink(names, options->name);
}

const struct name *names_find(const struct names *names, fuse_ino_t folder, const char *text)
{
	for (const struct name *name = names->items; name < names->items + names->count; name++)
		if (name->folder == id_without_host(folder) && strcmp(name->text, text) == 0)
			return name;
	return NULL;
}

const struct name *names_of_node(const struct names *names, fuse_ino_t id)
{
	for (const struct name *name = names->items; name < names->items + names->count; name++)
		if (name->id == id_without_host(id))
			return name;
	return NULL;
}
