#include "boot/stage.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "boot/kernel.h"
#include "inspect/verify.h"
#include "remote/archive.h"

/* GRUB has run out of memory on images from about 240 MB. */
#define SIZE_WORTH_WARNING (200 * MIB)

struct stager {
	const struct target *target;
	const struct save_options *save;
	const struct stage_options *options;
	struct stage_outcome *outcome;
	char *folder;
	bool freezes;
	struct loader_entry entry;
	struct archive kernel;
	char *kernel_path; /* where it goes */
};

static void stager_cleanup(struct stager *stager)
{
	free(stager->folder);
	free(stager->kernel_path);
	loader_entry_cleanup(&stager->entry);
	archive_cleanup(&stager->kernel);
}

void stage_outcome_cleanup(struct stage_outcome *outcome)
{
	for (size_t i = 0; i < STAGE_FILES; i++)
		free(TAKE(outcome->files[i].path));
}

/* An error is told like a warning, since the failure that follows has room for only one line. */
static void tell(void *stager, const struct finding *finding)
{
	((const struct stager *)stager)->save->warn("%s", finding->message);
}

/* `state` tells what has become of the image. */
static int check_strictly(const struct stager *stager, const char *state, struct error *err)
{
	size_t count = stager->options->count_warnings ? stager->options->count_warnings() : 0;

	if (count == 0)
		return 0;
	return error_set(err, -EBADMSG, "%s: %s %zu warning%s, and --strict allows none",
			 stager->target->label, state, count, count == 1 ? "" : "s");
}

static int check_image(void *context, const struct cpio_input *input, struct error *err)
{
	const struct stager *stager = context;
	const char *label = stager->target->label;
	struct findings findings = { .tell = tell, .context = context };
	AUTO(unpacked) struct unpacked unpacked;
	int r;

	unpacked_init(&unpacked);
	if (stager->options->max_size && input->size > stager->options->max_size)
		return error_set(err, -EFBIG,
				 "%s: would be %" PRIu64 " bytes, over the --max-size of %" PRIu64,
				 label, input->size, stager->options->max_size);
	r = verify_unpack(input, false, &unpacked, &findings, err);
	if (r == 0 && findings.errors == 0)
		r = verify_init(input, &unpacked, &findings, err);
	if (r < 0)
		return error_context(err, r, "%s: the new image", label);
	if (findings.errors > 0)
		return error_set(err, -EBADMSG,
				 "%s: not staged, since the kernel would not unpack it whole",
				 label);
	if (stager->options->suits_lsinitramfs &&
	    lsinitramfs_finish(&unpacked.lsinitramfs, input->size, &findings) &&
	    unpacked.lsinitramfs.misses_members)
		stager->options->note(
			"note: lsinitramfs and unmkinitramfs see only the first compressed archive "
			"of %s; vcpio list shows all that the kernel unpacks",
			label);
	if (input->size > SIZE_WORTH_WARNING)
		stager->save->warn("%s: is %s, and GRUB may run out of memory; consider --compress",
				   label, text_of_size(input->size).text);
	return check_strictly(stager, "not staged:", err);
}

/* Saves one of the files beside the image, as carefully as the image. */
static int save_file(const struct stager *stager, enum stage_file file, const char *path,
		     const struct image *image, struct mode_rule mode, struct error *err)
{
	const struct save_options *save = stager->save;
	struct save_options options = {
		.mode = mode, .no_sync = save->no_sync, .dry_run = save->dry_run, .warn = save->warn
	};
	struct report *report = &stager->outcome->files[file].report;
	AUTO(target) struct target target = TARGET_INIT;
	struct stat st;
	int r;

	/* Debian's initrd.img.old leads to another kernel's image. */
	if (lstat(path, &st) == 0 && S_ISLNK(st.st_mode))
		return error_set(err, -ELOOP,
				 "%s: is a symlink, and what it leads to is not ours to replace",
				 path);
	stager->outcome->files[file].path = strdup(path);
	r = stager->outcome->files[file].path ? target_find_file(path, &target, err)
					      : error_memory(err);
	return r < 0 ? r : image_save(image, &target, &options, report, err);
}

static struct mode_rule usual_mode(const struct stager *stager)
{
	return (struct mode_rule){ .umask = stager->save->mode.umask };
}

/* A copy, which shares blocks where it can, so that FILE exists throughout, even on FAT. */
static int keep_backup(const struct stager *stager, struct error *err)
{
	const struct target *target = stager->target;
	struct mode_rule mode = { .is_given = true, .mode = target->st.st_mode & ALLPERMS };
	AUTO(archive) struct archive old = ARCHIVE_INIT;
	char path[PATH_MAX + sizeof(BACKUP_SUFFIX)];
	int r;

	if (!stager->options->keeps_backup || !target->exists)
		return 0;
	snprintf(path, sizeof(path), "%s" BACKUP_SUFFIX, target->path);
	r = archive_open(target->path, &old, err);
	return r < 0 ? r : save_file(stager, STAGE_BACKUP, path, old.image, mode, err);
}

static int install_kernel(const struct stager *stager, struct error *err)
{
	if (!stager->kernel.image)
		return 0;
	return save_file(stager, STAGE_KERNEL, stager->kernel_path, stager->kernel.image,
			 usual_mode(stager), err);
}

static int prepare_commit(void *stager, struct error *err)
{
	int r = keep_backup(stager, err);

	return r < 0 ? r : install_kernel(stager, err);
}

/* On Btrfs, fsync() writes only a log, which GRUB does not replay either. */
static int commit_filesystem(const char *folder, struct error *err)
{
	AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 || syncfs(fd) < 0
		       ? error_errno(err, "%s: is staged, but its filesystem cannot be synced",
				     folder)
		       : 0;
}

static int flush(struct stager *stager, struct error *err)
{
	int r = stager->freezes;

	if (!stager->save->dry_run && !stager->save->no_sync &&
	    commit_filesystem(stager->folder, err) < 0)
		return err->code;
	if (stager->freezes && !stager->save->dry_run)
		r = freeze_and_thaw(stager->folder, stager->save->warn, err);
	stager->freezes = stager->outcome->flushed = r > 0;
	return MIN(r, 0);
}

static int install_entry(struct stager *stager, struct error *err)
{
	const char *folder = stager->options->entry.folder;
	struct memory_image text = memory_image_of(stager->entry.text, strlen(stager->entry.text));
	int r = stager->save->dry_run ? 0 : loader_entry_make_folder(folder, err);

	if (r == 0 && access(folder, F_OK) < 0) {
		stager->outcome->files[STAGE_ENTRY].path = TAKE(stager->entry.path);
		stager->outcome->files[STAGE_ENTRY].report.written = text.image.size;
		return 0;
	}
	if (r == 0)
		r = save_file(stager, STAGE_ENTRY, stager->entry.path, &text.image,
			      usual_mode(stager), err);
	if (r < 0)
		return error_context(err, r, "%s is staged, but not its entry",
				     stager->target->label);
	r = flush(stager, err);
	if (r == 0 && !stager->save->dry_run && !stager->options->keeps_backup)
		kernel_remove_others(stager->target->path, stager->kernel_path);
	return r;
}

/* Whatever can be refused is refused here, before anything has changed. */
static int plan(struct stager *stager, struct error *err)
{
	const struct loader_entry_request *request = &stager->options->entry;
	int r;

	stager->folder = path_folder(stager->target->path);
	r = stager->folder ? freeze_decide(stager->folder, stager->options->freeze, err)
			   : error_memory(err);
	stager->freezes = r > 0;
	if (stager->freezes && stager->options->count_warnings && !freeze_is_permitted())
		return error_set(err, -EPERM,
				 "%s: not staged: only root can flush its journal, and --strict "
				 "allows no warning of that; run as root, or use --freeze=never",
				 stager->target->label);
	if (r < 0 || !request->kernel)
		return MIN(r, 0);
	r = archive_open(request->kernel, &stager->kernel, err);
	if (r == 0 && stager->kernel.image->size == 0)
		return error_set(err, -ENODATA, "%s: is empty, so it is no kernel",
				 request->kernel);
	if (r == 0)
		r = kernel_choose_path(stager->kernel.image, path_name(request->kernel),
				       stager->target->path, &stager->kernel_path, err);
	return r < 0 ? r
		     : loader_entry_plan(request, stager->target->path,
					 path_name(stager->kernel_path), &stager->entry, err);
}

int stage_image(const struct image *image, const struct target *target,
		const struct save_options *save, const struct stage_options *options,
		struct report *report, struct stage_outcome *outcome, struct error *err)
{
	AUTO(stager)
	struct stager stager = { .target = target,
				 .save = save,
				 .options = options,
				 .outcome = outcome,
				 .kernel = ARCHIVE_INIT };
	struct save_options hooked = *save;
	int r = plan(&stager, err);

	hooked.inspect = check_image;
	hooked.before_commit = prepare_commit;
	hooked.context = &stager;
	if (r == 0)
		r = image_save(image, target, &hooked, report, err);
	if (r == 0 && report->unchanged)
		r = install_kernel(&stager, err);
	if (r == 0)
		r = flush(&stager, err);
	if (r == 0 && options->entry.kernel)
		r = install_entry(&stager, err);
	return r < 0 ? r : check_strictly(&stager, "is staged, but with", err);
}
