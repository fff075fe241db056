#include "job/claims.h"

#include <fcntl.h>

#include "base/io.h"
#include "job/depfile.h"
#include "save/durable.h"
#include "tree/inputs.h"

struct claim {
	enum claim_kind kind;
	const char *label;
	const struct place *place; /* NULL if that is not known, or does not matter */
	bool has_one_name;
};

static const char *const kind_texts[] = {
	[CLAIM_OUTPUT] = "the output",
	[CLAIM_STREAM] = "the output",
	[CLAIM_BACKUP] = "the backup",
	[CLAIM_INTERIM] = "the image's temporary name",
	[CLAIM_DEPFILE] = "the depfile",
	[CLAIM_KERNEL] = "the installed kernel",
	[CLAIM_KEPT_KERNEL] = "the installed kernel",
	[CLAIM_OLD_KERNEL] = "an old kernel that would be removed",
	[CLAIM_ENTRY] = "the loader entry",
	[CLAIM_ENTRY_FOLDER] = "the folder of --entry",
	[CLAIM_EXTRACTED] = "a file that would be extracted",
};

static const char *const role_texts[ROLE_COUNT] = {
	[ROLE_IN_FOLDER] = "a file in a source folder",
	[ROLE_IMAGE] = "an initramfs among the sources",
	[ROLE_PARTIAL_IMAGE] = "an initramfs that would lose what is dropped from it",
	[ROLE_UKI] = "a UKI among the sources",
	[ROLE_TAR] = "a tar among the sources",
	[ROLE_LIST] = "a list among the sources",
	[ROLE_LOCATION] = "a file that a list names",
	[ROLE_INSTALLED] = "a file that a program or a module needs",
	[ROLE_TWIN] = "a file that --share-with has found",
	[ROLE_KERNEL] = "the file of --kernel",
	[ROLE_REPLACED] = "the file of --replaces",
	[ROLE_COPIED] = "the file that is copied",
	[ROLE_BLOB] = "a file of a container image among the sources",
};

void claims_cleanup(struct claims *claims)
{
	free(claims->all.items);
	free(claims->files.items);
	arena_cleanup(&claims->arena);
}

static int clash(const char *label, const char *role, enum claim_kind kind, struct error *err)
{
	return error_coded(err, -EINVAL, CODE_CLASH, "%s: is both %s and %s; %s", label, role,
			   kind_texts[kind],
			   kind == CLAIM_EXTRACTED ? "extract into another folder"
						   : "give each a file of its own");
}

/* Writing into a terminal, a pipe or /dev/null destroys nothing. */
int claims_add_file(struct claims *claims, enum claim_kind kind, const char *label,
		    const struct stat *st, struct error *err)
{
	struct claim claim = { .kind = kind,
			       .label = arena_string(&claims->arena, label),
			       .has_one_name = st && st->st_nlink == 1 };
	struct file_roles file = { 0 };

	if (st && (kind != CLAIM_STREAM || S_ISREG(st->st_mode) || S_ISBLK(st->st_mode)))
		file = (struct file_roles){ .dev = st->st_dev, .ino = st->st_ino };
	if (!claim.label || array_push(&claims->all, claim) < 0 ||
	    array_push(&claims->files, file) < 0)
		return error_memory(err);
	return 0;
}

static bool is_same_file(const struct file_roles *a, const struct file_roles *b)
{
	return a->ino != 0 && a->dev == b->dev && a->ino == b->ino;
}

static bool is_on_fat(const char *path)
{
	AUTO_FREE char *folder = path_folder(path);
	AUTO_CLOSE int fd = folder ? open(folder, O_PATH | O_CLOEXEC) : -1;

	return filesystem_is_fat(fd);
}

/* Two hard links are two names, and each can be replaced by itself. */
static bool have_same_name(const struct claims *claims, size_t one, size_t other)
{
	const struct claim *claim = &claims->all.items[one];
	const struct place *a = claim->place, *b = claims->all.items[other].place;

	if (claim->has_one_name &&
	    is_same_file(&claims->files.items[one], &claims->files.items[other]))
		return true;
	return a && b && a->dev == b->dev && a->ino == b->ino &&
	       (is_on_fat(claim->label) ? strcasecmp : strcmp)(a->name, b->name) == 0;
}

int claims_add(struct claims *claims, enum claim_kind kind, const char *path, struct error *err)
{
	AUTO_FREE char *real = realpath(path, NULL);
	size_t index = claims->all.count;
	struct place place;
	struct stat st;
	int r = claims_add_file(claims, kind, path, stat(path, &st) == 0 ? &st : NULL, err);

	if (r < 0)
		return r;
	/* Where the folder is missing, no other claim can be in it. */
	if (place_of(real ?: path, &place) == 0 &&
	    !(claims->all.items[index].place = arena_copy(&claims->arena, &place, sizeof(place))))
		return error_memory(err);
	for (size_t other = 0; other < index; other++)
		if (have_same_name(claims, index, other))
			return clash(path, kind_texts[claims->all.items[other].kind], kind, err);
	return 0;
}

void claims_note_read(struct claims *claims, const struct stat *st, enum role role)
{
	array_each(file, &claims->files)
		if (is_same_file(file,
				 &(struct file_roles){ .dev = st->st_dev, .ino = st->st_ino }))
			file->roles |= 1U << role;
}

static int stop_at_member(void *found, const struct cpio_member *member, struct error *err)
{
	*(bool *)found = true;
	return -ECANCELED;
}

static bool is_archive(int fd, uint64_t size)
{
	struct cpio_input input = cpio_input_of_file(&fd, size);
	AUTO(error) struct error ignored = { 0 };
	bool has_member = false;

	cpio_walk(&input, &(struct cpio_visitor){ .member = stop_at_member }, &has_member,
		  &ignored);
	return has_member;
}

static bool is_entry(int fd)
{
	char start[sizeof("title ")] = "";

	return io_read_at(fd, start, sizeof(start) - 1, 0) == 0 && strcmp(start, "title ") == 0;
}

bool claim_is_spent(enum claim_kind kind, const char *path)
{
	AUTO_CLOSE int fd = -1;
	struct stat st;

	if (stat(path, &st) < 0 || !S_ISREG(st.st_mode) || st.st_size == 0)
		return true;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || kind == CLAIM_KERNEL || kind == CLAIM_OLD_KERNEL)
		return false;
	if (kind == CLAIM_DEPFILE)
		return depfile_is_rule(fd);
	return kind == CLAIM_ENTRY ? is_entry(fd) : is_archive(fd, st.st_size);
}

/* The roles that a claim's file may have without any loss. */
static uint64_t harmless_roles(const struct claims *claims, size_t index)
{
	const struct claim *claim = &claims->all.items[index];
	const struct file_roles *file = &claims->files.items[index];
	uint64_t roles = 0;

	if (claim->kind == CLAIM_KEPT_KERNEL || claim->kind == CLAIM_ENTRY_FOLDER || file->ino == 0)
		return UINT64_MAX;
	if (claim->kind == CLAIM_EXTRACTED || claim->kind == CLAIM_STREAM)
		return 0;
	/* An initramfs lives on in the new image, also when that goes back to the backup. */
	if (claim->kind == CLAIM_BACKUP || (claims->all.items[0].kind == CLAIM_OUTPUT &&
					    is_same_file(file, &claims->files.items[0])))
		roles = 1U << ROLE_IMAGE | 1U << ROLE_REPLACED;
	if (file->roles & 1U << ROLE_IN_FOLDER && claim_is_spent(claim->kind, claim->label))
		roles |= 1U << ROLE_IN_FOLDER;
	return roles;
}

int claims_check(const struct claims *claims, struct error *err)
{
	bool is_in_place = false;

	for (size_t i = 0; i < claims->all.count; i++) {
		const struct claim *claim = &claims->all.items[i];
		uint64_t roles = claims->files.items[i].roles;
		uint64_t harmed = roles & ~harmless_roles(claims, i);

		for (int role = ROLE_COUNT - 1; role >= 0; role--)
			if (harmed & 1U << role)
				return clash(claim->label, role_texts[role], claim->kind, err);
		is_in_place |= claim->kind == CLAIM_OUTPUT && roles & 1U << ROLE_IMAGE;
	}
	return is_in_place;
}

int claims_check_printing(int fd, const struct tree *tree, const struct archive *image,
			  struct error *err)
{
	AUTO(claims) struct claims claims = { 0 };
	struct stat st, source;
	int r;

	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || st.st_size == 0)
		return 0;
	r = claims_add_file(&claims, CLAIM_STREAM, "standard output", &st, err);
	if (r == 0 && tree)
		r = tree_find_roles(tree, claims.files.items, 1, err);
	if (r == 0 && image && image->remote)
		r = remote_find_roles(image->remote, claims.files.items, 1, err);
	else if (image && fstat(image->file.source.fd, &source) == 0)
		claims_note_read(&claims, &source, ROLE_IMAGE);
	/* A log in a source folder loses nothing by growing. */
	if (r == 0 && (fcntl(fd, F_GETFL) & O_APPEND || lseek(fd, 0, SEEK_CUR) >= st.st_size))
		claims.files.items[0].roles &= ~(1U << ROLE_IN_FOLDER);
	return r < 0 ? r : claims_check(&claims, err);
}
