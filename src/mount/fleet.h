#pragma once

#include "mount/server.h"

/* Fails if the folder of --each cannot go with these common sources. */
int fleet_check(const struct mount_options *options, const struct stack *common, struct error *err);
