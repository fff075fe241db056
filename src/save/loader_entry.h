/* What stage adds to the image's name for the files beside it. */
#pragma once

#include "base/diagnostics.h"

#define BACKUP_SUFFIX ".old"
/* The entry boots the new image by this name while its own still holds the old one. */
#define INTERIM_SUFFIX ".vcpio-interim"

/* What a loader entry that is on the disk boots. */

/* As a boot loader names them, from the top of the filesystem. */
struct boot_pair {
	const char *kernel, *image;
};

enum entry_state {
	ENTRY_NONE,         /* there is none, or it has no initrd */
	ENTRY_FOREIGN,      /* another image */
	ENTRY_SAME_KERNEL,  /* this image, with this kernel */
	ENTRY_OTHER_KERNEL, /* this image, with another */
	ENTRY_UNREADABLE,
	ENTRY_INTERIM, /* this image by its interim name, as an interrupted run has left it */
};

/* A Boot Loader Specification type 1 entry. */

struct loader_entry_request {
	const char *kernel;          /* the file to install beside the image */
	const char *folder;          /* of the entries */
	const char *title, *cmdline; /* may be NULL; printable */
};

struct loader_entry {
	char *path;
	char *text, *interim_text; /* the second has the image under its interim name */
	enum entry_state state;    /* of what is at `path` now; never ENTRY_FOREIGN */
};

/* `kernel_name` is beside `image`. Changes nothing on the disk. */
int loader_entry_plan(const struct loader_entry_request *request, const char *image,
		      const char *kernel_name, struct loader_entry *entry, struct error *err);
/* The first character at which GRUB would end or refuse this command line, or NUL. */
char cmdline_find_break(const char *cmdline);
/* Makes the folder of the entries, and those above it. */
int loader_entry_make_folder(const char *folder, struct error *err);
void loader_entry_cleanup(struct loader_entry *entry);

/* Whether an installed GRUB is going to read a loader entry. */

/* Says so if a GRUB boots from where the folder `entries` is, but does not read it. */
void grub_note_unread_entries(const char *entries, struct diagnostics *sink);
