#pragma once

#include "mount/mount.h"

/* Removes the snapshots that a killed mount has left above the children. */
void fleet_sweep(const struct mount_options *options);
