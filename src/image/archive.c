#include "image/archive.h"

#include <fcntl.h>

#include "base/path.h"
#include "image/access.h"
#include "image/resolve.h"

void archive_cleanup(struct archive *archive)
{
	joined_image_cleanup(&archive->sections);
	remote_free(TAKE(archive->remote));
	fd_cleanup(&archive->file.source.fd);
}

int archive_open(const char *path, struct archive *archive, struct error *err)
{
	AUTO_CLOSE int fd = -1;
	AUTO_FREE char *folder = NULL;
	struct resolved real;
	struct stat st;
	struct access_target target = access_target_of(real.path, &st);
	int r = remote_open(path, &archive->remote, err);

	if (archive->remote)
		archive->image = remote_image(archive->remote);
	if (r < 0 || archive->remote)
		return r;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &st) < 0)
		return error_errno(err, "%s", path);
	if (!S_ISREG(st.st_mode))
		return error_set(err, -EINVAL, "%s: is not a regular file", path);
	archive->file = file_image_of(
		&(struct source_file){ .path = path, .stamp = stamp_of(&st), .fd = fd_take(&fd) });
	/* What cannot be found out, as for a file without a name, is taken to be private. */
	folder = resolve_path(path, NULL, &real) == 0 ? path_folder(real.path) : NULL;
	if (!folder || !access_is_public(&target, S_IROTH) || !access_reaches_all(folder))
		archive->file.image.private_file = path;
	archive->image = &archive->file.image;
	return 0;
}

int archive_find_initramfs(struct archive *archive, const char *label, enum format *format,
			   struct error *err)
{
	int r = image_sniff(archive->image, label, format, err);

	if (r < 0 || *format != FORMAT_UKI)
		return r;
	r = joined_image_of_uki(archive->image, &archive->sections, err);
	archive->image = &archive->sections.image;
	return r < 0 ? error_context(err, r, "%s", label) : 0;
}

struct cpio_input archive_input(const struct archive *archive)
{
	if (archive->image != &archive->file.image)
		return image_as_input(archive->image);
	return cpio_input_of_file(&archive->file.source.fd, archive->image->size);
}
