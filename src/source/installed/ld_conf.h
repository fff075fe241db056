/* The folders that /etc/ld.so.conf names, which ldconfig puts into the loader's cache. */
#pragma once

#include "source/installed/sysroot.h"

/* Appends those that exist, in their order. They belong to the sysroot. */
int ld_conf_read(struct sysroot *sysroot, string_array *folders);
