/* Whether an installed GRUB is going to read a loader entry. */
#pragma once

#include "base/error.h"

/* Says so if a GRUB boots from where the folder `entries` is, but does not read it. */
void grub_note_unread_entries(const char *entries, warn_fn note);
