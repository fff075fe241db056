/* A Boot Loader Specification type 1 entry. */
#pragma once

#include "boot/entry_reader.h"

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
