/* Ending a segment whose entries came as a user gave them, so that there is no root to repeat. */
#pragma once

#include "layout/plan.h"

/* Makes a part of the entries from `first` on, with early files at the front: 0 or -ENOMEM. */
int plan_close_given_part(struct plan *plan, size_t first, const struct rules *rules);
