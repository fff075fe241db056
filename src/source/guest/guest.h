/* The first layer of a test guest, for --guest and for run. */
#pragma once

#include "source/kind.h"

#define GUEST_LABEL "the guest's init"
#define GUEST_SHELL "/bin/sh"
#define GUEST_RUNNER "/.vcpio/run"

/* Sets is_guest, and wants the programs that the layer's scripts call. 0 or -ENOMEM. */
int rules_make_guest(struct rules *rules);

/* Adds the layer to a stack that has none yet. */
int guest_add_layer(struct loader *loader);
/* Once all sources are loaded, wants modprobe if they or the command line name a module. */
int guest_want_modprobe(struct loader *loader);
