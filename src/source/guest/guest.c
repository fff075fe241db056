/*
 * The layer has no bin, lib or usr, so it suits a later source whether that has merged /usr or not.
 * Its own files are in /.vcpio, where no source overrides them by accident. Its init is a shell
 * script, since a compiled one would have to be built for the guest's architecture.
 */
#include "source/guest/guest.h"

#include <guest_scripts.h> /* which the build makes of the scripts in this folder */

#include "source/list/load.h"

#define MODPROBE "/sbin/modprobe"

#define FOLDER(name_, mode_) .name = (name_), .mode = S_IFDIR | (mode_)
#define SYMLINK(name_, target_) .name = (name_), .mode = S_IFLNK | 0777, .target = (target_)
#define FILE_OF(name_, mode_, text_)                                                               \
	.name = (name_), .mode = S_IFREG | (mode_), .data = MEMORY_IMAGE_OF_LITERAL(text_)

static const struct guest_name {
	const char *name;
	uint16_t mode;
	const char *target;
	struct memory_image
		data; /* which is the same in each load, so that a mount sees no change */
} names[] = {
	{ FOLDER(".vcpio", 0755) },
	{ FOLDER(".vcpio/dev", 0755) },
	{ SYMLINK(".vcpio/dev/fd", "/proc/self/fd") },
	{ FOLDER(".vcpio/dev/pts", 0755) },
	{ FOLDER(".vcpio/dev/shm", 01777) },
	{ SYMLINK(".vcpio/dev/stderr", "/proc/self/fd/2") },
	{ SYMLINK(".vcpio/dev/stdin", "/proc/self/fd/0") },
	{ SYMLINK(".vcpio/dev/stdout", "/proc/self/fd/1") },
	{ FILE_OF(".vcpio/init", 0755, GUEST_INIT_SH) },
	{ FILE_OF(".vcpio/setup", 0644, GUEST_SETUP_SH) },
	{ FOLDER("dev", 0755) },
	{ FOLDER("etc", 0755) },
	{ FILE_OF("etc/group", 0644, "root:x:0:\nnogroup:x:65534:\n") },
	{ SYMLINK("etc/mtab", "../proc/self/mounts") },
	{ FILE_OF("etc/passwd", 0644,
		  "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/sh\n") },
	{ SYMLINK("init", ".vcpio/init") },
	{ FOLDER("proc", 0755) },
	{ FOLDER("root", 0700) },
	{ FOLDER("run", 0755) },
	{ FOLDER("sys", 0755) },
	{ FOLDER("tmp", 01777) },
};

static struct want want_of(const char *program)
{
	return (struct want){
		.kind = WANT_PROGRAM, .name = program, .prefers_sources = true, .label = GUEST_LABEL
	};
}

/* Those that the FHS has in /bin go by their paths, so that a wrapper in $PATH is not taken. */
int rules_make_guest(struct rules *rules)
{
	static const char *const programs[] = { GUEST_SHELL, "/bin/cat",  "/bin/cp", "/bin/mount",
						"/bin/stty", "/bin/sync", "head",    "setsid" };

	for (size_t i = 0; !rules->is_guest && i < COUNT_OF(programs); i++)
		if (array_push(&rules->wants, want_of(programs[i])) < 0)
			return -ENOMEM;
	rules->is_guest = true;
	return 0;
}

static int add_node(struct layer *layer, const char *name, struct node *node)
{
	node->name = path_name(name);
	return array_push(&layer->items, (struct layer_item){ .name = name, .node = node });
}

static int add_name(struct loader *loader, struct layer *layer, const struct guest_name *name)
{
	struct node *node = arena_new(&loader->stack->arena, struct node);

	if (!node)
		return -ENOMEM;
	node->mode = name->mode;
	node_set_mtime(node, 0, loader->recipe->rules);
	if (S_ISLNK(name->mode))
		node_set_target(node, name->target);
	if (S_ISREG(name->mode)) {
		node->image = &name->data.image;
		node->size = name->data.image.size;
		node->flags |= NODE_IN_IMAGE;
	}
	return add_node(layer, name->name, node);
}

static int add_command(struct loader *loader, struct layer *layer,
		       const struct guest_command *command)
{
	static const struct guest_name runner = { FILE_OF(&GUEST_RUNNER[1], 0755, GUEST_RUN_SH) };
	struct node *script = node_generate(&loader->stack->arena, command->script,
					    strlen(command->script), loader->recipe->rules);
	const struct list_item file = { .location = command->location, .mode = S_IFREG | 0755 };
	struct node *node;
	int r;

	if (!script || add_name(loader, layer, &runner) < 0 ||
	    add_node(layer, ".vcpio/command", script) < 0)
		return error_memory(loader->err);
	script->mode = S_IFREG | 0600;
	if (!command->location)
		return 0;
	r = list_item_node(&file, loader->recipe, loader->stack, &node, loader->err);
	if (r == 0 && add_node(layer, command->path + 1, node) < 0)
		return error_memory(loader->err);
	return r;
}

int guest_add_layer(struct loader *loader)
{
	static const struct source source = { .label = "--guest" };
	const struct guest_command *command = loader->recipe->rules->guest_command;
	struct layer *layer;

	if (array_push(&loader->stack->layers,
		       (struct layer){ .label = source.label, .source = &source }) < 0)
		return error_memory(loader->err);
	layer = array_last(&loader->stack->layers);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (add_name(loader, layer, &names[i]) < 0)
			return error_memory(loader->err);
	return command ? add_command(loader, layer, command) : 0;
}

int guest_want_modprobe(struct loader *loader)
{
	bool has_module = false;

	array_each(want, &loader->stack->wants) {
		if (want->kind == WANT_PROGRAM && strcmp(want->name, MODPROBE) == 0)
			return 0;
		has_module |= want->kind == WANT_MODULE;
	}
	return has_module ? stack_add_want(loader->stack, loader->recipe, want_of(MODPROBE),
					   loader->err)
			  : 0;
}
