/* The JSON in a .note.dlopen, in which systemd and others name the libraries that they load later.
 */
#pragma once

#include "program/dynamic.h"

#define NOTE_DLOPEN_OWNER "FDO"
#define NOTE_DLOPEN_TYPE 0x407c0c0a

/* Appends the required entries at *end, and moves that on. 0, -ENOEXEC for damage, or -ENOMEM. */
int dlopen_note_read(const char *json, size_t size, struct arena *arena,
		     const struct needed ***end);
