/* A Boot Loader Specification type 1 entry. */
#pragma once

#include "base/error.h"

struct loader_entry_request {
	const char *kernel;          /* the file to install beside the image */
	const char *folder;          /* of the entries */
	const char *title, *cmdline; /* may be NULL; printable */
};

struct loader_entry {
	char *path;
	char *text;
};

/* `kernel_name` is beside `image`. Changes nothing on the disk. */
int loader_entry_plan(const struct loader_entry_request *request, const char *image,
		      const char *kernel_name, struct loader_entry *entry, struct error *err);
/* Makes the folder of the entries, and those above it. */
int loader_entry_make_folder(const char *folder, struct error *err);
void loader_entry_cleanup(struct loader_entry *entry);
