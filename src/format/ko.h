/* The names of kernel modules and of their files. */
#pragma once

#include "base/scope.h"

#define KO_ENDINGS 4
extern const char *const ko_endings[KO_ENDINGS];

/* The length of a path up to and with ".ko", or 0 if it is not that of a module. */
size_t ko_stem_length(const char *path);
/* Whether modules.dep can hold the path. It has no way to quote its separators. */
bool ko_is_indexable(const char *path);
/* The name by which modprobe knows the file at `path`. */
void ko_name(const char *path, char name[NAME_MAX + 1]);
/* Turns dashes into underscores, except between brackets, as modprobe does before it compares. */
void ko_normalise(char *name);
/* Tells a normalised name apart from others, and from the same name in another kernel. */
uint64_t ko_hash(const char *name, const char *version);
