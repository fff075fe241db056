#include "job/startup.h"

#include <string.h>

#include "base/table.h"
#include "image/archive.h"

/* A generator leaves out scripts that its user has turned off, and that is no fault of a stage. */
struct script_faults {
	struct table inherited; /* the hashes of their messages */
	bool lacks_memory;
	size_t count;
	warn_fn warn; /* may be NULL */
};

static void script_faults_cleanup(struct script_faults *faults)
{
	table_cleanup(&faults->inherited);
}

static void inherit(void *context, const struct finding *finding)
{
	struct script_faults *faults = context;
	uint64_t hash = hash_string(finding->message, 0);

	if (!set_has(&faults->inherited, hash))
		faults->lacks_memory |= set_add(&faults->inherited, hash) < 0;
}

static void count_if_new(void *context, const struct finding *finding)
{
	struct script_faults *faults = context;

	if (set_has(&faults->inherited, hash_string(finding->message, 0)))
		return;
	faults->count++;
	if (faults->warn)
		faults->warn("%s", finding->message);
}

static int count_faults(const struct startup_check *check, struct script_faults *faults,
			struct error *err)
{
	bool has_image = false;

	/* Without one, nothing tells which scripts a layer has added. */
	array_each(layer, &check->sources->layers)
		has_image |= layer->initramfs != NULL;
	faults->count = 0;
	return verify_scripts(check->input, check->unpacked, has_image,
			      &(struct findings){ .tell = count_if_new, .context = faults }, err);
}

/* Raises *best to the state of the source's own /init. */
static int study_source(const struct layer *layer, struct script_faults *faults,
			enum init_state *best, struct error *err)
{
	struct cpio_input input = image_as_input(layer->initramfs->bytes);
	AUTO(unpacked) struct unpacked unpacked;
	struct findings ignored = { 0 };
	int r;

	unpacked_init(&unpacked);
	r = verify_unpack(&input, false, &unpacked, &ignored, err);
	if (r == 0)
		r = verify_init(&input, &unpacked, &ignored, err);
	if (r == 0)
		r = verify_scripts(&input, &unpacked, true,
				   &(struct findings){ .tell = inherit, .context = faults }, err);
	if (r < 0)
		return error_context(err, r, "%s", layer->label);
	*best = MAX(*best, unpacked.init);
	return faults->lacks_memory ? error_memory(err) : 0;
}

/* Of a damaged file, what comes before the damage counts, as it does for the kernel. */
static bool has_init(const char *path)
{
	AUTO(archive) struct archive archive = ARCHIVE_INIT;
	AUTO(error) struct error ignored = { 0 };
	AUTO(unpacked) struct unpacked unpacked;
	struct cpio_input input;

	unpacked_init(&unpacked);
	if (archive_open(path, &archive, &ignored) < 0)
		return false;
	input = archive_input(&archive);
	verify_unpack(&input, false, &unpacked, &(struct findings){ 0 }, &ignored);
	return unpacked_find_file(&unpacked, "/init") != NULL;
}

static int check_init(const struct startup_check *check, enum init_state of_sources,
		      struct error *err)
{
	if (check->unpacked->init == INIT_MISSING)
		array_each(path, check->replaced)
			if (has_init(*path))
				return error_set(err, -EBADMSG,
						 "%s: not staged, since it has no /init, and would "
						 "replace %s, which has one",
						 check->label, *path);
	if (check->unpacked->init < of_sources)
		return error_set(err, -EBADMSG,
				 "%s: not staged, since the layers spoil the /init of their image",
				 check->label);
	return 0;
}

int startup_check(const struct startup_check *check, struct error *err)
{
	AUTO(script_faults) struct script_faults faults = { 0 };
	enum init_state of_sources = INIT_MISSING;
	bool refuses = check->replaced->count > 0;
	int r = count_faults(check, &faults, err);

	/* Unpacking the sources again takes as long as all the rest. */
	if (r < 0 || (faults.count == 0 && (!refuses || check->unpacked->init == INIT_SOUND)))
		return r;
	array_each(layer, &check->sources->layers)
		if (r == 0 && layer->initramfs)
			r = study_source(layer, &faults, &of_sources, err);
	faults.warn = check->warn;
	if (r == 0)
		r = count_faults(check, &faults, err);
	if (r < 0 || !refuses)
		return r;
	if (faults.count > 0)
		return error_set(
			err, -EBADMSG,
			"%s: not staged, since Debian's /init would not run its boot scripts",
			check->label);
	return check_init(check, of_sources, err);
}
