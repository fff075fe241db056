/* An unpacked image as a root in which programs are to start. */
#pragma once

#include "deps/system.h"
#include "tree/read.h"

struct unpacked_system {
	struct system system;
	const struct cpio_input *input;
	struct unpacked *unpacked;
	bool reads_libraries;
	struct table binaries; /* by the address of the inode */
	struct arena arena;
};

struct unpacked_system unpacked_system_of(const struct cpio_input *input, struct unpacked *unpacked,
					  bool reads_libraries, struct error *err);
void unpacked_system_cleanup(struct unpacked_system *system);

/* Compressed data goes by once. Whether all of this file, which is examined, must be gathered. */
bool unpacked_system_wants(const struct cpio_member *member, const struct content *content);
/* Keeps in `content` what is needed of those bytes. */
int unpacked_system_keep(struct unpacked *unpacked, struct content *content,
			 const byte_array *bytes, struct error *err);
