#include "save/transaction.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/mounts.h"
#include "save/durable.h"

/* The guard's exit status is 0, the errno of the freeze, or this. */
#define THAW_FAILED 255

int freeze_decide(const char *folder, enum freeze choice, struct error *err)
{
	struct stat here, root;
	struct statfs fs;

	if (statfs(folder, &fs) < 0 || stat(folder, &here) < 0 || stat("/", &root) < 0)
		return error_errno(err, "%s", folder);
	if (mounts_is_vcpio(here.st_dev))
		return error_set(err, -EXDEV,
				 "%s: no journal can be flushed through a mount; stage into the "
				 "--outdir itself",
				 folder);
	if (choice == FREEZE_ALWAYS || choice == FREEZE_NEVER)
		return choice == FREEZE_ALWAYS;
	if (fs.f_type != XFS_SUPER_MAGIC || here.st_dev != root.st_dev)
		return fs.f_type == XFS_SUPER_MAGIC;
	if (choice == FREEZE_UNLESS_ROOT)
		return 0;
	/* Whoever may not freeze has nothing to choose, and is warned as on any other XFS. */
	if (!freeze_is_permitted())
		return 1;
	return error_coded(
		err, -EINVAL, "root-xfs",
		"%s: is on the root filesystem, which is XFS. Choose --freeze=always, which "
		"stalls every writer for a moment and can deadlock if swap or a loop device is "
		"on it, or --freeze=never, with which GRUB may not find the file until the "
		"filesystem is cleanly unmounted",
		folder);
}

bool freeze_is_permitted(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capget, &header, sets) < 0 ||
	       sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN);
}

/* EINVAL means that someone else has thawed it. */
static bool thaw(int fd)
{
	return TEMP_FAILURE_RETRY(ioctl(fd, FITHAW, 0)) == 0 || errno == EINVAL;
}

/*
 * The guard makes both calls, so there is no moment at which vcpio's death leaves a freeze that
 * it does not know of. It is out of reach of the terminal, and of a kill by name or by group.
 */
static _Noreturn void guard(int fd)
{
	setsid();
	prctl(PR_SET_NAME, "thaw-guard");
	io_detach(fd, fd);
	if (ioctl(fd, FIFREEZE, 0) < 0)
		_exit(errno);
	_exit(thaw(fd) ? 0 : THAW_FAILED);
}

/* Returns the guard's status. No signal handler runs meanwhile, since one might write. */
static int run_guard(int fd)
{
	int status = 0;
	SIGNALS_HELD;
	pid_t pid = fork();

	if (pid == 0)
		guard(fd);
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return negative_errno();
	/* A guard that was killed may have left the filesystem frozen. */
	if (!WIFEXITED(status))
		return thaw(fd) ? -EINTR : THAW_FAILED;
	return WEXITSTATUS(status);
}

/* Returns 1 if it was frozen and thawed, or warns and returns 0 where that is not possible. */
static int freeze_and_thaw(const char *folder, struct diagnostics *sink, struct error *err)
{
	AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int r = fd < 0 ? negative_errno() : run_guard(fd);

	if (r == 0)
		return 1;
	if (r == THAW_FAILED)
		return error_set(err, -EIO, "%s: is still frozen; run fsfreeze --unfreeze on it",
				 folder);
	if (r == EPERM)
		diagnose_warning(
			sink, "not-flushed", folder,
			"%s: only root can flush its journal, and until then GRUB may not find the "
			"file",
			folder);
	else if (r == EBUSY)
		diagnose_warning(sink, "not-flushed", folder,
				 "%s: someone else has frozen it, and it stays frozen", folder);
	else if (r == EOPNOTSUPP || r == ENOTTY)
		diagnose_warning(sink, "not-flushed", folder, "%s: its filesystem cannot be frozen",
				 folder);
	else
		return error_cause(err, r < 0 ? r : -r, "%s: its journal cannot be flushed",
				   folder);
	return 0;
}

int transaction_commit(struct transaction *transaction, struct publish *file, struct error *err)
{
	if (!file)
		return 0;
	assert(transaction->count < TRANSACTION_STEPS_MAX);
	transaction->steps[transaction->count++] = file;
	transaction->is_flushed = false;
	return publish_commit(file, err);
}

/*
 * On Btrfs, fsync() writes only a log. FAT has none, and there syncfs() would write the temporary
 * names that durable_contents() has kept empty.
 */
int transaction_flush(struct transaction *transaction, struct error *err)
{
	int r = 0;

	if (transaction->is_flushed)
		return 0;
	if (transaction->syncs && !filesystem_is_fat(transaction->folder) &&
	    syncfs(transaction->folder) < 0)
		return error_errno(err, "%s: its filesystem cannot be synced", transaction->label);
	if (transaction->freezes)
		r = freeze_and_thaw(transaction->label, transaction->diagnostics, err);
	/* The filesystem may still be frozen, and undoing would then wait for ever. */
	if (r < 0) {
		transaction_keep(transaction);
		return r;
	}
	transaction->freezes = r > 0;
	transaction->is_flushed = true;
	return 0;
}

void transaction_keep(struct transaction *transaction)
{
	transaction->count = 0;
	transaction->is_final = true;
}

/* Without its flush, the next step could remove a file that GRUB's view of the entry names. */
bool transaction_undo(struct transaction *transaction)
{
	AUTO(error) struct error ignored = { 0 };

	while (transaction->count > 0) {
		if (!publish_take_back(transaction->steps[--transaction->count]))
			return false;
		transaction->is_flushed = false;
		if (transaction_flush(transaction, &ignored) < 0)
			return false;
	}
	return !transaction->is_final;
}
