/* What a file on the disk is to a job that reads it. The mount's side channel has these numbers. */
#pragma once

#include "base/scope.h"

enum role {
	ROLE_IN_FOLDER,     /* a file in a source folder */
	ROLE_IMAGE,         /* an initramfs, all of which goes into the archive */
	ROLE_PARTIAL_IMAGE, /* an initramfs with members that flattening drops */
	ROLE_UKI,
	ROLE_TAR,
	ROLE_LIST,
	ROLE_LOCATION,  /* named by a list's line, or on a drop-in's input */
	ROLE_INSTALLED, /* a program or a module, or what was read to resolve one */
	ROLE_TWIN,
	ROLE_KERNEL,
	ROLE_REPLACED, /* named by --replaces */
	ROLE_COPIED,   /* the ordinary file that cp copies */
	ROLE_BLOB,     /* a file of an OCI layout */
	ROLE_COUNT,
};

/* A question about one file, with room for the answer. */
struct file_roles {
	uint64_t dev, ino;
	uint64_t roles; /* a bit for each */
};
