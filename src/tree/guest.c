/* What the sources do to a guest's first layer, and that does to them. */
#include "tree/merger.h"

/* It is only a note, since that /init may well read the guest's setup itself. */
static void note_own_init(struct merger *merger)
{
	const struct dentry *init;

	if (merger->recipe->rules->guest_command)
		return;
	init = rootfs_child(merger->fs, &merger->fs->root, "init");
	if (init && init->from.layer > 1)
		diagnose_note(
			merger->diagnostics, "own-init", "init",
			"/init of %s replaces that of --guest; boot with rdinit=/.vcpio/init, or "
			"begin it with: . /.vcpio/setup",
			init->from.label);
}

/* A root filesystem has devices and folders there, which nobody misses. */
static const struct dentry *find_file_in(struct rootfs *fs, struct dentry *folder)
{
	if (!dentry_is(folder, S_IFDIR))
		return dentry_is(folder, S_IFREG) && folder->inode->node->size > 0 ? folder : NULL;
	rootfs_expand(fs, folder);
	for (struct dentry *child = folder->inode->first; child; child = child->next) {
		const struct dentry *file = find_file_in(fs, child);

		if (file)
			return file;
	}
	return NULL;
}

int merge_check_guest(struct merger *merger)
{
	static const char *const mount_points[] = { "dev", "proc", "sys" };

	for (size_t i = 0; i < COUNT_OF(mount_points); i++) {
		const struct dentry *file = find_file_in(
			merger->fs, rootfs_child(merger->fs, &merger->fs->root, mount_points[i]));
		char path[NEWC_NAMESIZE_MAX];

		if (file && dentry_path(file, path))
			return error_set(merger->err, -EEXIST,
					 "%s: the guest mounts /%s over %s; give the folder above "
					 "that source, or add --exclude /%s",
					 file->from.label, mount_points[i], path, mount_points[i]);
	}
	note_own_init(merger);
	return 0;
}
