/*
 * What a module says of itself. libkmod would tell too, but it maps the file, and one that is being
 * rebuilt then kills the process.
 */
#pragma once

#include "base/array.h"
#include "file/source_file.h"

/* Appends its KEY=VALUE strings and a NUL; nothing if the file is no module. */
int modinfo_read(const struct source_file *module, byte_array *info, struct error *err);
/* The first value behind *at whose string begins with `prefix`, or NULL. Moves *at on. */
char *modinfo_next(char **at, const char *end, const char *prefix);
