/* What a program needs in order to start. */
#pragma once

#include "base/scope.h"

/* Finds the #! program or the ELF interpreter, given the first bytes of a file. */
bool interpreter_find(const char *bytes, size_t size, char path[PATH_MAX]);
