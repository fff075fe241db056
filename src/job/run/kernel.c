/* Which kernel a run boots, and where its modules are. */
#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "image/archive.h"
#include "job/run/machine.h"

#define INSTALLED_PREFIX "/boot/vmlinuz-"

void boot_kernel_cleanup(struct boot_kernel *kernel)
{
	free(kernel->path);
	free(kernel->modules);
}

/* The formatted path as a new string, if something is there; or else NULL. */
PRINTF(1, 2) static char *existing(const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	return length < PATH_MAX && access(path, F_OK) == 0 ? strdup(path) : NULL;
}

static char *installed_kernel(const char *root, const char *version)
{
	return existing("%s" INSTALLED_PREFIX "%s", root, version)
		       ?: existing("%s/usr/lib/modules/%s/vmlinuz", root, version);
}

static int keep_if_newer(int folder, const char *name, void *newest)
{
	const char *prefix = path_name(INSTALLED_PREFIX);

	if (text_starts_with(name, prefix) && strverscmp(name + strlen(prefix), newest) > 0)
		stpcpy(newest, name + strlen(prefix));
	return 0;
}

/* In a container, or after an upgrade, the running kernel is not among the installed ones. */
static char *newest_kernel(const char *root)
{
	AUTO_FREE char *boot = text_join(root, "/boot");
	AUTO_CLOSE int folder = boot ? open(boot, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	char newest[NAME_MAX + 1] = "";

	if (folder >= 0)
		folder_each_name(folder, keep_if_newer, newest);
	return *newest ? installed_kernel(root, newest) : NULL;
}

static int find_installed(const struct rules *rules, struct boot_kernel *kernel, struct error *err)
{
	AUTO_FREE char *modules = rules->kmoddir ? realpath(rules->kmoddir, NULL) : NULL;
	const char *root = rules->sysroot ?: "", *version = rules->kver;
	struct utsname running;

	if (!version && modules && isdigit((unsigned char)*path_name(modules)))
		version = path_name(modules);
	if (!version && rules->kmoddir)
		return error_coded(
			err, -EINVAL, CODE_USAGE,
			"--kmoddir does not tell which kernel to boot; add --kernel FILE");
	uname(&running);
	kernel->path = installed_kernel(root, version ?: running.release);
	if (!kernel->path && !version)
		kernel->path = newest_kernel(root);
	if (kernel->path)
		return 0;
	return error_set(err, -ENOENT,
			 "there is no kernel at %s" INSTALLED_PREFIX
			 "%s; install one, or name one with --kernel FILE",
			 root, version ?: "*");
}

/*
 * The kernel's folder may be a build tree or a folder of modules, the arch/NAME/boot of a build
 * tree, or the boot of an unpacked package. This machine's own /boot needs no --kmoddir.
 */
static char *modules_near(const char *path, const char *version)
{
	AUTO_FREE char *real = realpath(path, NULL), *folder = real ? path_folder(real) : NULL;
	AUTO_FREE char *order = NULL;

	if (!folder || strcmp(folder, "/boot") == 0)
		return NULL;
	order = existing("%s/modules.order", folder);
	if (!order && fnmatch("*/arch/*/boot", folder, 0) == 0)
		order = existing("%s/../../../modules.order", folder);
	if (order)
		return path_folder(order);
	if (!*version || strcmp(path_name(folder), "boot") != 0)
		return NULL;
	return existing("%s/../lib/modules/%s", folder, version)
		       ?: existing("%s/../usr/lib/modules/%s", folder, version);
}

static int examine(struct boot_kernel *kernel, struct error *err)
{
	AUTO(archive) struct archive file = ARCHIVE_INIT;
	struct cpio_input input;
	int r;

	if (access(kernel->path, R_OK) < 0 && errno == EACCES)
		return error_set(
			err, -EACCES,
			"%s: you may not read this kernel; give --kernel a copy that you may",
			kernel->path);
	r = archive_open(kernel->path, &file, err);
	if (r < 0)
		return r;
	input = archive_input(&file);
	r = kernel_examine(&input, &kernel->facts, err);
	return r < 0 ? error_context(err, r, "%s", kernel->path) : 0;
}

int boot_kernel_find(const char *given, const struct rules *rules, struct boot_kernel *kernel,
		     struct error *err)
{
	const char *version = kernel->facts.version;
	int r = given ? 0 : find_installed(rules, kernel, err);

	if (given && !(kernel->path = strdup(given)))
		return error_memory(err);
	if (r == 0)
		r = examine(kernel, err);
	if (r != 0)
		return r;
	if (rules->kver && *version && strcmp(rules->kver, version) != 0)
		return error_set(err, -EINVAL, "%s: is Linux %s, and so cannot go with --kver %s",
				 kernel->path, version, rules->kver);
	kernel->modules = modules_near(kernel->path, version);
	return 0;
}
