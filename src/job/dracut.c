#include "job/dracut.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/child.h"
#include "base/io.h"
#include "base/path.h"
#include "deps/system.h"
#include "format/newc.h"
#include "source/spool.h"

#define RESTORE_SCRIPT "/usr/lib/dracut/dracut-initramfs-restore"
#define SAMPLE_FILE "sample"

/*
 * A script that has heard of 3cpio prefers it to any other way. systemd runs the script with the
 * standard $PATH, which has more folders than that of dpkg's hooks.
 */
static bool find_3cpio(char path[PATH_MAX])
{
	AUTO(array) byte_array script = { 0 };

	return io_read_file(RESTORE_SCRIPT, &script) == 0 && strstr(script.items, "3cpio") &&
	       search_path_find(STANDARD_COMMAND_PATH, "3cpio", path);
}

/* An archive with both kinds of padding: a filler, and a file with NULs behind its name. */
static int write_sample(int fd)
{
	static const struct {
		const char *name;
		struct newc_header header;
	} members[] = {
		{ ".", { .mode = S_IFDIR | 0700, .nlink = 2, .namesize = 2 } },
		{ ".", { .mode = S_IFDIR | 0700, .nlink = 1, .namesize = NEWC_NAMESIZE_MAX } },
		{ SAMPLE_FILE,
		  { .ino = 1, .mode = S_IFREG | 0600, .nlink = 1, .namesize = NEWC_NAMESIZE_MAX } },
		{ NEWC_TRAILER, { .nlink = 1, .namesize = sizeof(NEWC_TRAILER) } },
	};
	int r = 0;

	for (size_t i = 0; r == 0 && i < COUNT_OF(members); i++) {
		char head[NEWC_HEAD_MAX] = { 0 };

		newc_encode(&members[i].header, head);
		stpcpy(head + NEWC_HEADER_SIZE, members[i].name);
		r = io_write(fd, head, newc_head_size(members[i].header.namesize));
	}
	return r;
}

/* The archive comes by a descriptor, since 3cpio refuses a folder that is not empty. */
static bool extracts(const char *program, const char *folder, int archive)
{
	const char *arguments[] = { program, "--extract", "/proc/self/fd/0", NULL };
	struct child child = { .arguments = arguments,
			       .folder = folder,
			       .streams = { archive, -1, -1 } };
	pid_t pid;

	return child_start(&child, &pid) == 0 && child_wait(pid) == 0;
}

static int remove_name(int folder, const char *name, void *context)
{
	return checked(unlinkat(folder, name, 0));
}

/* The program is tried rather than asked for its version, so one that has been mended passes. */
bool dracut_cannot_restore(void)
{
	char program[PATH_MAX], path[] = "/tmp/" TEMPORARY_PREFIX "XXXXXX";
	AUTO_CLOSE int folder = -1, archive = -1;
	bool works;

	if (!find_3cpio(program))
		return false;
	if (!mkdtemp(path))
		return true;
	folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	archive = memfd_create("vcpio", MFD_CLOEXEC);
	works = archive >= 0 && write_sample(archive) == 0 && extracts(program, path, archive) &&
		faccessat(folder, SAMPLE_FILE, F_OK, 0) == 0;
	folder_each_name(folder, remove_name, NULL);
	rmdir(path);
	return !works;
}
