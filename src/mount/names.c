#include "mount/names.h"

#include <string.h>

static void add(struct names *names, struct name name)
{
	assert(names->count < COUNT_OF(names->items));
	name.folder = name.folder ? name.folder : FUSE_ROOT_ID;
	names->items[names->count++] = name;
}

void names_init(struct names *names, const struct mount_options *options)
{
	add(names, (struct name){ .text = options->name,
				  .id = NODE_ID(KIND_ARCHIVE, 0),
				  .ino = INO_ARCHIVE,
				  .type = S_IFREG });
	add(names, (struct name){ .text = STATUS_NAME,
				  .id = NODE_ID(KIND_STATUS, 0),
				  .ino = INO_STATUS,
				  .type = S_IFREG });
	if (options->outdir)
		add(names, (struct name){ .text = OUT_NAME,
					  .id = NODE_ID(KIND_OUT, 0),
					  .ino = INO_OUT,
					  .type = S_IFDIR });
}

const struct name *names_find(const struct names *names, fuse_ino_t folder, const char *text)
{
	for (const struct name *name = names->items; name < names->items + names->count; name++)
		if (name->folder == folder && strcmp(name->text, text) == 0)
			return name;
	return NULL;
}
