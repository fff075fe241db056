#include "job/bootable.h"

#include "base/text.h"
#include "job/sharing.h"

#define RDINIT "rdinit="

/* Records an objection that --allow-unbootable would have lifted, and fails with it. */
#define refuse(judge, code, err, ...)                                                              \
	(output_object((judge)->output, -EBADMSG, code, err, __VA_ARGS__), offer_override(err))

static int offer_override(struct error *err)
{
	AUTO_FREE char *message = TAKE(err->message);
	const char *code = err->id;

	return message ? error_coded(err, -EBADMSG, code, "%s; --allow-unbootable overrides this",
				     message)
		       : error_memory(err);
}

static const struct stage_options *options_of(const struct boot_judge *judge)
{
	return &judge->output->builder.request->stage;
}

/* What a kernel's options say about its start. */
struct startup {
	char init_path[NEWC_NAMESIZE_MAX]; /* "" unless they name another program than /init */
	bool names_root;                   /* in any of the ways that initramfs-tools knows */
};

static void startup_read(struct startup *startup, const char *options)
{
	for (size_t length; *(options += strspn(options, " \t\"")); options += length) {
		length = strcspn(options, " \t");
		if (length == 2 && text_starts_with(options, "--"))
			return;
		startup->names_root |=
			text_starts_with(options, "root=") || text_starts_with(options, "boot=");
		if (text_starts_with(options, RDINIT) && length < NEWC_NAMESIZE_MAX) {
			const char *value = options + strlen(RDINIT);

			value += strspn(value, "\"/");
			snprintf(startup->init_path, NEWC_NAMESIZE_MAX, "/%.*s",
				 (int)strcspn(value, " \t\""), value);
		}
	}
}

/* One check of the new image, of one among its sources, or of one that it replaces. */
struct trial {
	struct check check;
	struct diagnostics sink;
	struct diagnostics *told;   /* where all but the faults of boot scripts go, or NULL */
	struct diagnostics scripts; /* keeps those */
	struct startup startup;
	struct archive file; /* if the image is read from one */
};

#define TRIAL_INIT                                                                                 \
	{                                                                                          \
		.file = ARCHIVE_INIT                                                               \
	}

static void trial_cleanup(struct trial *trial)
{
	check_cleanup(&trial->check);
	diagnostics_cleanup(&trial->scripts);
	archive_cleanup(&trial->file);
}

/* An error is passed on as a warning, since the refusal that follows is the one error. */
static void sort_diagnostic(void *context, const struct diagnostic *diagnostic)
{
	struct trial *trial = context;
	struct diagnostic warning = *diagnostic;

	warning.severity = SEVERITY_WARNING;
	if (strcmp(diagnostic->code, CODE_BOOT_SCRIPT) == 0)
		diagnostics_add(&trial->scripts, &warning);
	else if (trial->told)
		diagnostics_add(trial->told, &warning);
}

/* The image is going to be booted with `cmdline`, or if that is NULL with the entry's options. */
static void trial_set_up(struct trial *trial, const struct boot_judge *judge, const char *cmdline)
{
	const char *init_path = trial->startup.init_path;

	if (cmdline)
		startup_read(&trial->startup, cmdline);
	array_each(line, &judge->entry->old.lines)
		if (!cmdline && line->key == KEY_OPTIONS)
			startup_read(&trial->startup, line->value);
	trial->sink = (struct diagnostics){ .tell = sort_diagnostic, .context = trial };
	trial->scripts.keeps = true;
	trial->check = (struct check){ .diagnostics = &trial->sink,
				       .init_path = *init_path ? init_path : NULL };
}

/*
 * Checks a file with the entry's present options. Of a damaged one, what comes before the damage
 * counts, as it does for the kernel, and 1 is returned. A file that is missing has no /init.
 */
static int trial_of_file(struct trial *trial, const struct boot_judge *judge, const char *path,
			 struct error *err)
{
	int r = archive_open(path, &trial->file, err);
	struct cpio_input input;

	trial_set_up(trial, judge, NULL);
	if (r == -ENOENT || r == -ENOTDIR) {
		error_cleanup(err);
		return 1;
	}
	if (r < 0)
		return r;
	input = archive_input(&trial->file);
	r = check_image(&trial->check, &input, err);
	if (r != -EBADMSG)
		return r;
	error_cleanup(err);
	if (check_init(&trial->check, err) < 0)
		error_cleanup(err);
	return 1;
}

/* What the images among the sources are like by themselves. */
struct heritage {
	enum init_state init;       /* of the image whose /init is soundest */
	struct table script_faults; /* the set of the hashes of the messages */
};

static void heritage_cleanup(struct heritage *heritage)
{
	table_cleanup(&heritage->script_faults);
}

static int inherit(struct heritage *heritage, const struct boot_judge *judge,
		   const struct layer *layer, struct error *err)
{
	struct cpio_input input = image_as_input(layer->initramfs->bytes);
	AUTO(trial) struct trial trial = TRIAL_INIT;
	int r;

	trial_set_up(&trial, judge, options_of(judge)->entry.cmdline);
	trial.check.minds_disabled_scripts = true;
	r = check_image(&trial.check, &input, err);

	if (r < 0)
		return error_context(err, r, "%s", layer->label);
	heritage->init = MAX(heritage->init, trial.check.init);
	array_each(fault, &trial.scripts.kept)
		if (set_add(&heritage->script_faults, hash_string(fault->message, 0)) < 0)
			return error_memory(err);
	return 0;
}

/* The output may lose an /init that could not start. A file of --replaces may lose none at all. */
static int check_replaced(const struct boot_judge *judge, const struct check *check,
			  const char *path, bool is_named, struct error *err)
{
	AUTO(trial) struct trial old = TRIAL_INIT;
	int r = trial_of_file(&old, judge, path, err);

	if (r < 0 && is_named)
		return error_context(err, r, "--replaces");
	if (r < 0)
		return refuse(
			judge, "init-lost", err,
			"its %s would not start, and what it would replace cannot be read (%s)",
			check_init_path(check), error_message(err));
	if (old.check.init <= check->init || (old.check.init != INIT_SOUND && !is_named))
		return 0;
	if (check->init == INIT_MISSING)
		return refuse(judge, "init-lost", err,
			      "it has no %s, and would replace %s, which has one",
			      check_init_path(check), path);
	return refuse(judge, "init-lost", err,
		      "its %s would not start, and it would replace %s, which starts",
		      check_init_path(check), path);
}

/* The images that it replaces are read only if the new one is not sound, since that takes long. */
static int check_init_kept(const struct boot_judge *judge, const struct check *check,
			   struct error *err)
{
	const struct loader_entry *entry = judge->entry;
	const struct target *target = &judge->output->target;
	bool is_booted = entry->kernel.path || entry->state != ENTRY_NONE, is_checked = false;

	if (check->init == INIT_SOUND)
		return 0;
	array_each(path, &options_of(judge)->replaced) {
		is_checked |= strcmp(*path, target->label) == 0;
		if (check_replaced(judge, check, *path, true, err) < 0)
			return err->code;
	}
	if (!is_checked && check_replaced(judge, check, target->label, false, err) < 0)
		return err->code;
	/* Without an /init, the kernel mounts the root by itself. */
	if (!is_booted || loader_entry_has_others(entry) ||
	    (check->init == INIT_MISSING && !check->init_path))
		return 0;
	return refuse(judge, "bad-init", err,
		      "it is the only image of its loader entry, and its %s would not start",
		      check_init_path(check));
}

/*
 * A generator leaves out the boot scripts that its user has turned off. So only a fault that no
 * image among the sources has by itself is warned of, or refused under --replaces.
 */
static int check_startup(const struct boot_judge *judge, const struct trial *trial,
			 const struct stack *sources, struct error *err)
{
	bool refuses =
		options_of(judge)->replaced.count > 0 && !options_of(judge)->allows_unbootable;
	bool has_new_fault = false;
	AUTO(heritage) struct heritage heritage = { 0 };

	/* Unpacking the sources again takes as long as all the rest. */
	if (trial->scripts.kept.count == 0 && (!refuses || trial->check.init == INIT_SOUND))
		return 0;
	array_each(layer, &sources->layers)
		if (layer->initramfs && inherit(&heritage, judge, layer, err) < 0)
			return err->code;
	array_each(fault, &trial->scripts.kept) {
		if (set_has(&heritage.script_faults, hash_string(fault->message, 0)))
			continue;
		has_new_fault = true;
		diagnostics_add(trial->told, fault);
	}
	if (refuses && has_new_fault)
		return refuse(judge, CODE_BOOT_SCRIPT, err,
			      "Debian's /init would not run its boot scripts");
	if (refuses && trial->check.init < heritage.init)
		return refuse(judge, "init-lost", err, "the layers spoil the /init of their image");
	return 0;
}

static void warn_of_readers(const struct output *output, struct lsinitramfs *lsinitramfs,
			    uint64_t size)
{
	struct diagnostics *sink = output->save.diagnostics;
	const char *label = output->target.label;

	if (!output->builder.request->stage.no_compat_tail &&
	    lsinitramfs_finish(lsinitramfs, size, sink) && lsinitramfs->misses_members)
		diagnose_note(
			sink, "lsinitramfs", "",
			"lsinitramfs and unmkinitramfs see only the first compressed archive "
			"of %s; vcpio list shows all that the kernel unpacks, and --flatten makes "
			"it one",
			label);
	if (size > SIZE_WORTH_WARNING)
		diagnose_warning(sink, "too-large", label,
				 "%s: is %s, and GRUB may run out of memory; consider --compress",
				 label, text_of_size(size).text);
}

/* It is only a note, since the kernel may have options built in, and the image a root of its own.
 */
static void note_missing_root(const struct boot_judge *judge, const struct trial *trial)
{
	if (judge->entry->kernel.path && trial->check.has_boot_scripts && !trial->check.init_path &&
	    !trial->startup.names_root)
		diagnose_note(trial->told, "no-root-option", "",
			      "the loader entry has no root=, without which Debian's /init "
			      "stops at a shell; give --cmdline");
}

static int refuse_kernel(const struct boot_judge *judge, struct error *err)
{
	AUTO_FREE char *problem = TAKE(err->message);

	return refuse(judge, "bad-kernel", err, "%s%s %s",
		      judge->entry->kernel.path ? "" : "its entry's kernel ", judge->kernel_label,
		      problem ?: "does not fit");
}

/* A file of 2 GiB is always refused, since a stage cannot know every kernel that will boot it. */
static int check_unpacks(const struct boot_judge *judge, struct trial *trial,
			 const struct cpio_input *input, struct error *err)
{
	struct output *output = judge->output;
	int r = check_image(&trial->check, input, err);

	if (r < 0)
		return error_context(err, r, "%s: the new image", output->target.label);
	if (trial->check.has_large_file)
		return output_object(output, -EFBIG, "large-file", err,
				     "Linux 6.1 stops unpacking at a file of 2 GiB; split the "
				     "file, or for a later kernel use vcpio write");
	if (trial->sink.counts[SEVERITY_ERROR] > 0)
		return output_object(output, -EBADMSG, "not-whole", err,
				     "the kernel would not unpack it whole");
	return 0;
}

int kernel_examine_file(const char *path, struct kernel *kernel, struct error *err)
{
	AUTO(archive) struct archive file = ARCHIVE_INIT;
	int r = archive_open(path, &file, err);
	struct cpio_input input;

	if (r < 0)
		return r;
	input = archive_input(&file);
	return kernel_examine(&input, kernel, err);
}

/* What is not recognised as a kernel is none of this stage's doing. */
static int check_kernels(const struct boot_judge *judge, struct check *check, struct error *err)
{
	if (judge->kernel_label && check_kernel_fits(check, &judge->kernel, err) < 0)
		return refuse_kernel(judge, err);
	array_each(path, &judge->entry->other_kernels) {
		AUTO(error) struct error problem = { 0 };
		struct kernel kernel;

		if (kernel_examine_file(*path, &kernel, &problem) == 0 &&
		    check_kernel_fits(check, &kernel, &problem) < 0)
			return refuse(judge, "bad-kernel", err,
				      "a boot loader also boots it with %s, which %s", *path,
				      error_message(&problem));
	}
	return 0;
}

int boot_judge_image(struct boot_judge *judge, const struct cpio_input *input,
		     const struct stack *sources, struct error *err)
{
	const struct stage_options *options = options_of(judge);
	AUTO(trial) struct trial trial = TRIAL_INIT;
	int r;

	trial.told = judge->output->save.diagnostics;
	trial_set_up(&trial, judge, options->entry.cmdline);
	/* Without an image among the sources, nothing tells which scripts a layer has added. */
	trial.check.minds_disabled_scripts = stack_size_of_images(sources) > 0;
	r = check_unpacks(judge, &trial, input, err) ?: check_startup(judge, &trial, sources, err);
	if (r == 0 && !options->allows_unbootable)
		r = check_init_kept(judge, &trial.check, err)
			    ?: check_kernels(judge, &trial.check, err);
	if (r != 0)
		return r;
	note_missing_root(judge, &trial);
	warn_of_readers(judge->output, &trial.check.lsinitramfs, input->size);
	return 0;
}

/* Without --kernel the entry keeps its own, which is in no worse state for the stage. */
static int find_kernel(struct boot_judge *judge, struct error *err)
{
	const struct loader_entry *entry = judge->entry;
	struct cpio_input input;
	int r;

	if (!entry->kernel.path) {
		if (entry->old_kernel &&
		    kernel_examine_file(entry->old_kernel, &judge->kernel, err) == 0)
			judge->kernel_label = entry->old_kernel;
		error_cleanup(err);
		return 0;
	}
	judge->kernel_label = entry->request->kernel;
	input = image_as_input(entry->kernel.file.image);
	r = kernel_examine(&input, &judge->kernel, err);
	if (r != -EBADMSG)
		return r < 0 ? error_context(err, r, "%s", judge->kernel_label) : 0;
	if (!options_of(judge)->allows_unbootable)
		return refuse_kernel(judge, err);
	error_cleanup(err);
	return 0;
}

/* What cannot be read is taken for a damaged image, which may be replaced. */
static const char *other_kind_of(const char *path)
{
	AUTO(archive) struct archive file = ARCHIVE_INIT;
	AUTO(error) struct error ignored = { 0 };
	struct cpio_input input;

	if (archive_open(path, &file, &ignored) < 0)
		return NULL;
	input = archive_input(&file);
	return sniff_other_kind(&input);
}

int boot_judge_begin(struct boot_judge *judge, const struct image *image, struct error *err)
{
	const struct target *target = &judge->output->target;
	const char *kind =
		options_of(judge)->allows_unbootable ? NULL : other_kind_of(target->path);
	struct cpio_input input = image_as_input(image);
	AUTO(trial) struct trial trial = TRIAL_INIT;
	int r = kind ? refuse(judge, "not-an-image", err, "it would replace %s", kind)
		     : find_kernel(judge, err);

	if (r < 0 || image->size <= NEWC_PORTABLE_FILE_MAX)
		return r;
	/* Spares the writing of gigabytes. Any other fault is told of when the image is checked. */
	trial_set_up(&trial, judge, NULL);
	r = check_unpacks(judge, &trial, &input, err);
	if (trial.check.has_large_file)
		return r;
	error_cleanup(err);
	return 0;
}

/* Fails with what keeps the pair from booting. */
static int check_previous(struct boot_judge *judge, const char *image, struct error *err)
{
	const char *kernel = judge->entry->old_kernel;
	const char *digest = entry_text_value(&judge->entry->old, KEY_COPIED);
	AUTO(trial) struct trial trial = TRIAL_INIT;
	int r = kernel_examine_file(kernel, &judge->previous, err);

	if (options_of(judge)->allows_unbootable && (r == 0 || r == -EBADMSG))
		return 0;
	if (r < 0)
		return r == -EBADMSG ? error_context(err, r, "%s", kernel) : r;
	if (digest && !kernel_has_digest(kernel, digest))
		return error_set(err, -EBADMSG, "%s: has been overwritten", kernel);
	r = trial_of_file(&trial, judge, image, err);
	if (r < 0)
		return r;
	if (r > 0 && trial.check.init != INIT_SOUND)
		return error_set(err, -EBADMSG, "%s: is damaged", image);
	if (trial.check.init == INIT_FAULTY && !loader_entry_has_others(judge->entry))
		return error_set(err, -EUNMET, "%s: its %s would not start", image,
				 check_init_path(&trial.check));
	r = check_kernel_fits(&trial.check, &judge->previous, err);
	return r < 0 ? error_context(err, r, "%s", kernel) : 0;
}

int boot_judge_previous(struct boot_judge *judge, const char *image, struct error *err)
{
	int r = check_previous(judge, image, err);

	if (r == -EBADMSG || r == -EUNMET || r == -ENOENT)
		diagnose_note(judge->output->save.diagnostics, "no-fallback", image,
			      "the previous image gets no entry, since it would not boot: %s",
			      error_message(err));
	else if (r < 0)
		return r;
	error_cleanup(err);
	return r == 0;
}
