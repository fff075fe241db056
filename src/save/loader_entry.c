#include "save/loader_entry.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/io.h"
#include "base/mounts.h"
#include "base/path.h"
#include "base/table.h"
#include "base/text.h"
#include "image/range.h"
#include "save/durable.h"

#define ENTRY_SIZE_MAX MIB
#define BLANKS " \t\r"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define KERNEL_INFIX ".kernel-"
#define DIGEST_DIGITS 16

/* Paths as a boot loader names them, from the top of the filesystem. */
struct boot_pair {
	const char *kernel, *image;
};

/* Whether `word` is `path` with that suffix. The first slash is optional. */
static bool is_path(const char *word, const char *path, const char *suffix, bool ignores_case)
{
	int (*compare)(const char *, const char *, size_t) = ignores_case ? strncasecmp : strncmp;
	size_t length = strlen(++path);

	word += *word == '/';
	return compare(word, path, length) == 0 &&
	       compare(word + length, suffix, strlen(suffix) + 1) == 0;
}

static enum entry_state entry_read_state(const char *path, const struct boot_pair *pair)
{
	AUTO_CLOSE int fd = checked(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
	AUTO(array) byte_array text = { 0 };
	bool is_fat, has_kernel = false, has_any_image = false, has_image = false,
		     has_interim = false;
	char *lines, *rest;

	if (fd < 0 || io_read_all(fd, &text, ENTRY_SIZE_MAX) < 0)
		return fd == -ENOENT ? ENTRY_NONE : ENTRY_UNREADABLE;
	is_fat = filesystem_is_fat(fd);
	lines = text.items +
		(text_starts_with(text.items, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
	while (lines) {
		const char *key = strtok_r(strsep(&lines, "\n"), BLANKS, &rest);

		for (const char *word; key && (word = strtok_r(NULL, BLANKS, &rest));) {
			if (strcasecmp(key, "linux") == 0) {
				has_kernel = is_path(word, pair->kernel, "", is_fat);
			} else if (strcasecmp(key, "initrd") == 0) {
				has_any_image = true;
				has_image |= is_path(word, pair->image, "", is_fat);
				has_interim |= is_path(word, pair->image, INTERIM_SUFFIX, is_fat);
			}
		}
	}
	if (has_image)
		return has_kernel ? ENTRY_SAME_KERNEL : ENTRY_OTHER_KERNEL;
	if (has_interim)
		return ENTRY_INTERIM;
	return has_any_image ? ENTRY_FOREIGN : ENTRY_NONE;
}

void loader_entry_cleanup(struct loader_entry *entry)
{
	free(entry->path);
	free(entry->text);
	free(entry->interim_text);
	free(entry->kernel_path);
	archive_cleanup(&entry->kernel);
}

/* Opens the folder, or the nearest above it that exists. */
static int open_nearest(const char *folder)
{
	int fd = checked(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
	AUTO_FREE char *above = NULL;

	if (fd != -ENOENT || strcmp(folder, ".") == 0)
		return fd;
	above = path_folder(folder);
	return above ? open_nearest(above) : -ENOMEM;
}

static int find_mount(const char *folder, struct mount_info *mount, dev_t *dev, struct error *err)
{
	AUTO_CLOSE int fd = open_nearest(folder);
	struct stat st;
	int r = fd < 0 ? fd : checked(fstat(fd, &st));

	if (r < 0)
		return error_cause(err, r, "%s", folder);
	*dev = st.st_dev;
	r = mounts_find_holder(fd, mount);
	/* In a chroot the table lacks the mount that holds the root. */
	if (r == -ENOENT)
		return error_set(err, r,
				 "%s: cannot find where its filesystem is mounted; in a chroot, "
				 "mount /proc and "
				 "bind-mount the boot folder, or the chroot onto itself",
				 folder);
	return r < 0 ? error_cause(err, r, "%s: cannot find its mount", folder) : 0;
}

/* A boot loader names files from the top of the filesystem that holds the entry. */
static int loader_folder(const char *folder, const char *entries, char **result, struct error *err)
{
	AUTO_FREE char *real = realpath(folder, NULL);
	struct mount_info mount, other;
	dev_t dev, other_dev;
	const char *below;
	int r = real ? find_mount(real, &mount, &dev, err) : error_errno(err, "%s", folder);

	if (r == 0)
		r = find_mount(entries, &other, &other_dev, err);
	if (r < 0)
		return r;
	if (dev != other_dev || !path_is_within(real, mount.point))
		return error_set(err, -EXDEV,
				 "%s: is not on the filesystem of %s, where a loader would look",
				 folder, entries);
	below = real + strlen(mount.point);
	below += strspn(below, "/");
	*result = *below ? path_join(mount.root, below) : strdup(mount.root);
	return *result ? 0 : error_memory(err);
}

static int check_path(const char *path, struct error *err)
{
	if (!path)
		return error_memory(err);
	if (!text_is_printable(path) || strpbrk(path, " $\\\"'"))
		return error_set(err, -EINVAL,
				 "%s: cannot stand in a loader entry; choose a plainer name", path);
	return 0;
}

/*
 * An entry is named after its image, so that staging that again updates it. The name has no "+",
 * which would mean a boot counter.
 */
static char *entry_path(const char *folder, const char *image, const char *suffix)
{
	char *path;

	if (asprintf(&path, "%s/vcpio%s%s.conf", folder, image, suffix) < 0)
		return NULL;
	for (char *at = path + strlen(folder) + 1; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("._", *at))
			*at = '-';
	return path;
}

/* Two images can have one plain name. The later gets a digest as well, and then keeps that. */
static int choose_path(const char *folder, const struct boot_pair *pair, struct loader_entry *entry)
{
	AUTO_FREE char *plain = entry_path(folder, pair->image, ""), *distinct = NULL;
	char suffix[sizeof("-0123456789abcdef")];
	bool has_distinct, takes_plain;

	snprintf(suffix, sizeof(suffix), "-%016" PRIx64, hash_string(pair->image, 0));
	distinct = entry_path(folder, pair->image, suffix);
	if (!plain || !distinct)
		return -ENOMEM;
	has_distinct = access(distinct, F_OK) == 0;
	if (!has_distinct && errno != ENOENT && errno != ENAMETOOLONG)
		return negative_errno();
	takes_plain = !has_distinct && entry_read_state(plain, pair) != ENTRY_FOREIGN;
	entry->path = takes_plain ? TAKE(plain) : TAKE(distinct);
	entry->state = entry_read_state(entry->path, pair);
	if (entry->state == ENTRY_FOREIGN)
		entry->state = ENTRY_NONE;
	return 0;
}

static char *entry_text(const struct loader_entry_request *request, const struct boot_pair *pair,
			const char *suffix)
{
	bool has_options = request->cmdline && *request->cmdline;
	char *text;

	if (asprintf(&text, "title %s\nlinux %s\ninitrd %s%s\n%s%s%s",
		     request->title ? request->title : path_name(pair->image), pair->kernel,
		     pair->image, suffix, has_options ? "options " : "",
		     has_options ? request->cmdline : "", has_options ? "\n" : "") < 0)
		return NULL;
	return text;
}

static int digest_of(const struct image *image, uint64_t *digest, struct error *err)
{
	return range_digest((struct range){ .image = image, .size = image->size }, digest, err);
}

/* Whether `path` holds the kernel. A file that cannot be read is taken to be another. */
static bool holds_kernel(const char *path, const struct image *kernel, uint64_t digest)
{
	AUTO(archive) struct archive there = ARCHIVE_INIT;
	AUTO(error) struct error ignored = { 0 };
	uint64_t other;
	struct stat st;

	return lstat(path, &st) == 0 && S_ISREG(st.st_mode) &&
	       (uint64_t)st.st_size == kernel->size && archive_open(path, &there, &ignored) == 0 &&
	       digest_of(there.image, &other, &ignored) == 0 && other == digest;
}

static bool is_name_of_image(const char *name, const char *image)
{
	size_t length = strlen(image);

	return text_starts_with(name, image) &&
	       (!name[length] || strcmp(name + length, BACKUP_SUFFIX) == 0 ||
		strcmp(name + length, INTERIM_SUFFIX) == 0);
}

/* The kernel keeps its name in `folder`, beside the image, unless that name is another file's. */
static int place_kernel(const char *source, const char *folder, const char *image,
			struct loader_entry *entry, struct error *err)
{
	char suffix[sizeof(KERNEL_INFIX) + DIGEST_DIGITS];
	uint64_t digest;
	struct stat st;
	int r = archive_open(source, &entry->kernel, err);

	if (r < 0)
		return r;
	if (entry->kernel.image->size == 0)
		return error_set(err, -ENODATA, "%s: is empty, so it is no kernel", source);
	entry->kernel_path = path_join(folder, path_name(source));
	r = entry->kernel_path ? digest_of(entry->kernel.image, &digest, err) : error_memory(err);
	if (r < 0)
		return r;
	if (!is_name_of_image(path_name(source), path_name(image))) {
		entry->has_kernel = holds_kernel(entry->kernel_path, entry->kernel.image, digest);
		if (entry->has_kernel || (lstat(entry->kernel_path, &st) < 0 && errno == ENOENT))
			return 0;
	}
	snprintf(suffix, sizeof(suffix), KERNEL_INFIX "%0*" PRIx64, DIGEST_DIGITS, digest);
	free(entry->kernel_path);
	entry->kernel_path = text_join(image, suffix);
	if (!entry->kernel_path)
		return error_memory(err);
	entry->has_kernel = holds_kernel(entry->kernel_path, entry->kernel.image, digest);
	return 0;
}

/*
 * GRUB pastes the options into a script. Returns the first character at which it would end or
 * refuse the line for want of quotes, or NUL.
 */
static char cmdline_find_break(const char *cmdline)
{
	char quote = '\0';

	for (const char *at = cmdline; *at; at++) {
		if (*at == '\\' && quote != '\'') {
			if (!*++at)
				return '\\';
		} else if (*at == quote) {
			quote = '\0';
		} else if (!quote && strchr("\"'", *at)) {
			quote = *at;
		} else if (!quote && (strchr(";&|<>", *at) ||
				      (*at == '#' && (at == cmdline || at[-1] == ' ')))) {
			return *at;
		}
	}
	return quote;
}

int loader_entry_plan(const struct loader_entry_request *request, const char *image,
		      struct loader_entry *entry, struct diagnostics *sink, struct error *err)
{
	AUTO_FREE char *folder = path_folder(image), *inside = NULL, *kernel = NULL, *initrd = NULL;
	char cut = cmdline_find_break(request->cmdline ?: "");
	AUTO_CLOSE int nearest = -1;
	struct boot_pair pair;
	int r = folder ? place_kernel(request->kernel, folder, image, entry, err)
		       : error_memory(err);

	if (r < 0)
		return r;
	if (cut)
		diagnose_warning(sink, "cmdline-cut", "",
				 "--cmdline: GRUB would cut the line at the '%c'; %s", cut,
				 strchr("\"'", cut) ? "close that quote"
						    : "put that word in single quotes");
	r = loader_folder(folder, request->folder, &inside, err);
	if (r < 0)
		return r;
	pair.kernel = kernel = path_join(inside, path_name(entry->kernel_path));
	pair.image = initrd = path_join(inside, path_name(image));
	r = check_path(kernel, err) ?: check_path(initrd, err);
	if (r < 0)
		return r;
	entry->text = entry_text(request, &pair, "");
	entry->interim_text = entry_text(request, &pair, INTERIM_SUFFIX);
	if (!entry->text || !entry->interim_text)
		return error_memory(err);
	nearest = open_nearest(request->folder);
	r = nearest < 0 ? nearest : checked(faccessat(nearest, ".", W_OK, AT_EACCESS));
	if (r == 0)
		r = choose_path(request->folder, &pair, entry);
	return r < 0 ? error_cause(err, r, "%s: cannot hold the entry", request->folder) : 0;
}

struct finder {
	const char *image, *kept;
	struct arena *arena;
	string_array *paths;
};

static int add_if_other(int folder, const char *name, void *context)
{
	const struct finder *finder = context;
	const char *image_name = path_name(finder->image), *kept;
	size_t length = strlen(image_name);
	AUTO_FREE char *path = NULL;

	if (!text_starts_with(name, image_name) || !text_starts_with(name + length, KERNEL_INFIX) ||
	    strlen(name) != length + strlen(KERNEL_INFIX) + DIGEST_DIGITS ||
	    strcmp(name, path_name(finder->kept)) == 0)
		return 0;
	path = text_join(finder->image, name + length);
	kept = path ? arena_string(finder->arena, path) : NULL;
	return kept ? array_push(finder->paths, kept) : -ENOMEM;
}

int kernel_find_others(int folder, const char *image, const char *kept, struct arena *arena,
		       string_array *paths)
{
	return folder_each_name(
		folder, add_if_other,
		&(struct finder){ .image = image, .kept = kept, .arena = arena, .paths = paths });
}

int loader_entry_make_folder(const char *folder)
{
	AUTO_FREE char *above = NULL;
	AUTO_CLOSE int fd = -1;
	int r;

	if (access(folder, F_OK) == 0)
		return 0;
	if (errno != ENOENT || strcmp(folder, ".") == 0)
		return negative_errno();
	above = path_folder(folder);
	r = above ? loader_entry_make_folder(above) : -ENOMEM;
	if (r < 0)
		return r;
	if (mkdir(folder, 0755) < 0 && errno != EEXIST)
		return negative_errno();
	fd = open(above, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? negative_errno() : io_sync(fd);
}

#define ADVICE                                                                                     \
	"for its menu, make /boot/vmlinuz-VERSION and initrd.img-VERSION, and run update-grub"

/* Where GRUB's configuration may be, from the top of /boot or of an ESP. */
static const char *const configs[] = { "grub/grub.cfg", "grub2/grub.cfg", "EFI/debian/grub.cfg",
				       "EFI/ubuntu/grub.cfg" };

void grub_note_unread_entries(const char *entries, struct diagnostics *sink)
{
	AUTO_FREE char *plain = strdup(entries), *loader = NULL, *top = NULL, *systemd_boot = NULL;

	/* The top is two names above loader/entries, which need not exist yet. */
	for (size_t length = strlen(entries); plain && length > 1 && plain[length - 1] == '/';)
		plain[--length] = '\0';
	loader = plain ? path_folder(plain) : NULL;
	top = loader ? path_folder(loader) : NULL;
	systemd_boot = top ? path_join(top, "EFI/systemd") : NULL;
	if (!systemd_boot || access(systemd_boot, F_OK) == 0)
		return;
	for (size_t i = 0; i < COUNT_OF(configs); i++) {
		AUTO_FREE char *config = path_join(top, configs[i]);
		AUTO(array) byte_array text = { 0 };

		/* Some builds of GRUB have a command that reads entries. Debian's have none. */
		if (config && io_read_file(config, &text) == 0 && !strstr(text.items, "blscfg") &&
		    !strstr(text.items, "bls_import")) {
			diagnose_note(sink, "entries-unread", config,
				      "the GRUB of %s reads no loader entries; " ADVICE, config);
			return;
		}
	}
}
