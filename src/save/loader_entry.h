/*
 * A Boot Loader Specification type 1 entry, and the kernel that it names. Other entries may boot
 * the kernel that has its name, so a kernel never replaces a different one: it is then installed
 * as IMAGE.kernel-DIGEST.
 */
#pragma once

#include "base/diagnostics.h"
#include "image/archive.h"

/* What stage adds to the image's name for the previous image. */
#define BACKUP_SUFFIX ".old"
/* The entry boots the new image by this name while its own still holds the old one. */
#define INTERIM_SUFFIX ".vcpio-interim"

/* What an entry that is on the disk boots. */
enum entry_state {
	ENTRY_NONE,         /* there is none, or it has no initrd */
	ENTRY_FOREIGN,      /* another image */
	ENTRY_SAME_KERNEL,  /* this image, with this kernel */
	ENTRY_OTHER_KERNEL, /* this image, with another */
	ENTRY_UNREADABLE,
	ENTRY_INTERIM, /* this image by its interim name, as an interrupted run has left it */
};

struct loader_entry_request {
	const char *kernel;          /* the file to install beside the image */
	const char *folder;          /* of the entries */
	const char *title, *cmdline; /* may be NULL; printable */
};

/* Starts zeroed, but for `kernel`, which is ARCHIVE_INIT. */
struct loader_entry {
	char *path;
	char *text, *interim_text; /* the second has the image under its interim name */
	enum entry_state state;    /* of what is at `path` now; never ENTRY_FOREIGN */

	struct archive kernel; /* the file to install */
	char *kernel_path;     /* beside the image */
	bool has_kernel;       /* it is at that path already, and is to be left as it is */
};

/* Chooses the paths and the text for the image at the path `image`. Changes nothing on the disk. */
int loader_entry_plan(const struct loader_entry_request *request, const char *image,
		      struct loader_entry *entry, struct diagnostics *sink, struct error *err);
/* Makes the folder of the entries, and those above it. Returns a negative errno. */
int loader_entry_make_folder(const char *folder);
void loader_entry_cleanup(struct loader_entry *entry);

/* Appends the paths of the kernels in `folder` that are named after `image`, other than `kept`. */
int kernel_find_others(int folder, const char *image, const char *kept, struct arena *arena,
		       string_array *paths);

/* Says so if a GRUB boots from where the folder `entries` is, but does not read it. */
void grub_note_unread_entries(const char *entries, struct diagnostics *sink);
