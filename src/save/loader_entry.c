#include "save/loader_entry.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/io.h"
#include "base/mounts.h"
#include "base/path.h"
#include "base/table.h"
#include "base/text.h"
#include "save/durable.h"

#define ENTRY_SIZE_MAX MIB
#define BLANKS " \t\r"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reader {
	const struct boot_pair *pair;
	int (*compare)(const char *, const char *, size_t);
	bool has_kernel, has_any_image, has_image, has_interim;
};

/* The first slash is optional. */
static bool names(const struct reader *reader, const char *word, const char *path,
		  const char *suffix)
{
	size_t length = strlen(++path);

	word += *word == '/';
	return reader->compare(word, path, length) == 0 &&
	       reader->compare(word + length, suffix, strlen(suffix) + 1) == 0;
}

static void read_line(struct reader *reader, char *line)
{
	const struct boot_pair *pair = reader->pair;
	char *rest;
	const char *key = strtok_r(line, BLANKS, &rest);

	for (const char *word; key && (word = strtok_r(NULL, BLANKS, &rest));) {
		if (strcasecmp(key, "linux") == 0) {
			reader->has_kernel = names(reader, word, pair->kernel, "");
		} else if (strcasecmp(key, "initrd") == 0) {
			reader->has_any_image = true;
			reader->has_image |= names(reader, word, pair->image, "");
			reader->has_interim |= names(reader, word, pair->image, INTERIM_SUFFIX);
		}
	}
}

static enum entry_state entry_read_state(const char *path, const struct boot_pair *pair)
{
	AUTO_CLOSE int fd = checked(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
	AUTO(array) byte_array text = { 0 };
	struct reader reader = { .pair = pair };
	char *rest;

	if (fd < 0 || io_read_all(fd, &text, ENTRY_SIZE_MAX) < 0)
		return fd == -ENOENT ? ENTRY_NONE : ENTRY_UNREADABLE;
	reader.compare = filesystem_is_fat(fd) ? strncasecmp : strncmp;
	rest = text.items +
	       (text_starts_with(text.items, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
	while (rest)
		read_line(&reader, strsep(&rest, "\n"));
	if (reader.has_image)
		return reader.has_kernel ? ENTRY_SAME_KERNEL : ENTRY_OTHER_KERNEL;
	if (reader.has_interim)
		return ENTRY_INTERIM;
	return reader.has_any_image ? ENTRY_FOREIGN : ENTRY_NONE;
}

void loader_entry_cleanup(struct loader_entry *entry)
{
	free(entry->path);
	free(entry->text);
	free(entry->interim_text);
}

/* The folder, or the nearest above it that exists. */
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
	return r < 0 ? error_cause(err, r, "%s: cannot find where its filesystem is mounted",
				   folder)
		     : 0;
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

/* After the image, so that staging it again updates its entry. "+" would mean a boot counter. */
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
	bool takes_plain;

	snprintf(suffix, sizeof(suffix), "-%016" PRIx64, hash_string(pair->image, 0));
	distinct = entry_path(folder, pair->image, suffix);
	if (!plain || !distinct)
		return -ENOMEM;
	takes_plain = access(distinct, F_OK) < 0 && entry_read_state(plain, pair) != ENTRY_FOREIGN;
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

static int check_writable(const char *folder, struct error *err)
{
	AUTO_CLOSE int fd = open_nearest(folder);
	int r = fd < 0 ? fd : checked(faccessat(fd, ".", W_OK, AT_EACCESS));

	return r < 0 ? error_cause(err, r, "%s: cannot hold the entry", folder) : 0;
}

int loader_entry_plan(const struct loader_entry_request *request, const char *image,
		      const char *kernel_name, struct loader_entry *entry, struct error *err)
{
	AUTO_FREE char *folder = path_folder(image), *inside = NULL, *kernel = NULL, *initrd = NULL;
	struct boot_pair pair;
	int r = folder ? loader_folder(folder, request->folder, &inside, err) : error_memory(err);

	if (r < 0)
		return r;
	kernel = path_join(inside, kernel_name);
	initrd = path_join(inside, path_name(image));
	r = check_path(kernel, err);
	if (r == 0)
		r = check_path(initrd, err);
	if (r == 0)
		r = check_writable(request->folder, err);
	if (r < 0)
		return r;
	pair = (struct boot_pair){ .kernel = kernel, .image = initrd };
	entry->text = entry_text(request, &pair, "");
	entry->interim_text = entry_text(request, &pair, INTERIM_SUFFIX);
	if (!entry->text || !entry->interim_text || choose_path(request->folder, &pair, entry) < 0)
		return error_memory(err);
	return 0;
}

/* GRUB pastes the options into a script, where these mean something unless they are quoted. */
char cmdline_find_break(const char *cmdline)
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

static int make_folder(const char *folder)
{
	AUTO_FREE char *above = NULL;
	AUTO_CLOSE int fd = -1;
	int r;

	if (access(folder, F_OK) == 0)
		return 0;
	if (errno != ENOENT || strcmp(folder, ".") == 0)
		return negative_errno();
	above = path_folder(folder);
	r = above ? make_folder(above) : -ENOMEM;
	if (r < 0)
		return r;
	if (mkdir(folder, 0755) < 0 && errno != EEXIST)
		return negative_errno();
	fd = open(above, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? negative_errno() : io_sync(fd);
}

int loader_entry_make_folder(const char *folder, struct error *err)
{
	int r = make_folder(folder);

	return r < 0 ? error_cause(err, r, "%s: cannot make this folder", folder) : 0;
}

#define ADVICE                                                                                     \
	"for its menu, make /boot/vmlinuz-VERSION and initrd.img-VERSION, and run update-grub"

/* From the top of /boot or of an ESP. */
static const char *const configs[] = { "grub/grub.cfg", "grub2/grub.cfg", "EFI/debian/grub.cfg",
				       "EFI/ubuntu/grub.cfg" };

/* Some builds of GRUB have a command that reads entries. Debian's have none. */
static bool ignores_entries(const char *config)
{
	AUTO(array) byte_array text = { 0 };

	return io_read_file(config, &text) == 0 && !strstr(text.items, "blscfg") &&
	       !strstr(text.items, "bls_import");
}

/* The folder above loader/entries, which need not exist yet. A new string, or NULL. */
static char *top_of(const char *entries)
{
	size_t length = strlen(entries);
	AUTO_FREE char *plain = NULL, *loader = NULL;

	while (length > 1 && entries[length - 1] == '/')
		length--;
	plain = strndup(entries, length);
	loader = plain ? path_folder(plain) : NULL;
	return loader ? path_folder(loader) : NULL;
}

void grub_note_unread_entries(const char *entries, struct diagnostics *sink)
{
	AUTO_FREE char *top = top_of(entries);
	AUTO_FREE char *systemd_boot = top ? path_join(top, "EFI/systemd") : NULL;

	if (!systemd_boot || access(systemd_boot, F_OK) == 0)
		return;
	for (size_t i = 0; i < COUNT_OF(configs); i++) {
		AUTO_FREE char *config = path_join(top, configs[i]);

		if (config && ignores_entries(config)) {
			diagnose_note(sink, "entries-unread", config,
				      "the GRUB of %s reads no loader entries; " ADVICE, config);
			return;
		}
	}
}
