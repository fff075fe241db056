#include "image/access.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/path.h"

#define ACL_ENTRIES_MAX 256

#if !defined(SYS_getxattrat) && !defined(__alpha__) && !defined(__mips__)
#define SYS_getxattrat 464 /* Linux 6.13 */
#endif

struct acl {
	struct posix_acl_xattr_header header;
	struct posix_acl_xattr_entry entries[ACL_ENTRIES_MAX];
};

static ssize_t get_attribute(const struct access_target *target, const char *attribute, void *value,
			     size_t size)
{
	AUTO_FREE char *path = NULL;
#ifdef SYS_getxattrat
	struct {
		uint64_t value;
		uint32_t size, flags;
	} args = { .value = (uintptr_t)value, .size = size, .flags = 0 };
	ssize_t length = syscall(SYS_getxattrat, target->folder, target->name, AT_SYMLINK_NOFOLLOW,
				 attribute, &args, sizeof(args));

	if (length >= 0 || (errno != ENOSYS && errno != EPERM))
		return length;
#endif
	path = path_join(target->location, target->name);
	if (!path)
		return -1;
	if (strlen(path) >= PATH_MAX)
		return lgetxattr(path_of_fd(target->folder, target->name).text, attribute, value,
				 size);
	return lgetxattr(path, attribute, value, size);
}

bool access_acl_denies(const struct access_target *target, mode_t rights)
{
	struct acl acl = { 0 };
	ssize_t size;

	/* Asking for the size alone spares the kernel a buffer in the usual case. */
	if (get_attribute(target, ACL_NAME, NULL, 0) < 0)
		return errno != ENODATA && errno != EOPNOTSUPP;
	size = get_attribute(target, ACL_NAME, &acl, sizeof(acl));
	if (size < (ssize_t)sizeof(acl.header))
		return true;
	for (size_t i = 0; i < (size - sizeof(acl.header)) / sizeof(acl.entries[0]); i++)
		if (le16toh(acl.entries[i].e_tag) != ACL_USER_OBJ &&
		    (le16toh(acl.entries[i].e_perm) & rights) != rights)
			return true;
	return false;
}

bool access_is_public(const struct access_target *target, mode_t rights)
{
	mode_t needed = rights << 3 | rights;

	return (target->st->st_mode & needed) == needed && !access_acl_denies(target, rights);
}

bool access_reaches_all(const char *folder)
{
	AUTO_FREE char *above = path_folder(folder);
	struct stat st;
	struct access_target target = access_target_of(folder, &st);

	return above && stat(folder, &st) == 0 && access_is_public(&target, S_IXOTH) &&
	       (strcmp(folder, "/") == 0 || access_reaches_all(above));
}

bool access_has_capabilities(const struct access_target *target)
{
	return get_attribute(target, "security.capability", NULL, 0) > 0;
}

int access_check_readable(const struct access_target *target, uid_t self)
{
	if (self == 0 || (target->st->st_uid == self && target->st->st_mode & S_IRUSR))
		return 0;
	return checked(faccessat(target->folder, target->name, R_OK, AT_EACCESS));
}
