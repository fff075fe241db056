/* --share-with, for the files of a plan. */
#pragma once

#include "layout/plan.h"

/* Lets each file that has a twin under any of its names take its data from there. No byte changes.
 */
int plan_find_twins(struct plan *plan, const struct rules *rules, struct error *err);
