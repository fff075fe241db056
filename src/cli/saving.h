/* What the commands that save an image share. */
#pragma once

#include <stdio.h>

#include "cli/build.h"

/* Returns 0, or the exit status for options that do not go together. */
int saving_check_usage(struct settings *settings);
/* A signal that ends the process leaves nothing behind, and a broken pipe is an error. */
void saving_prepare(struct settings *settings);

typedef int (*save_fn)(const struct image *image, const struct target *target, void *context,
		       struct error *err);
/* Builds the operands and saves them, starting again if a source changes under a discardable file.
 */
int saving_build(struct settings *settings, const struct target *target, save_fn save,
		 void *context, struct error *err);

/* For the drop-ins: lays a plan out and saves it, always and silently. */
int saving_plan(struct settings *settings, struct plan *plan, const struct target *target,
		struct error *err);

/* To stderr, or as JSON to stdout. `outcome` is NULL but for stage. */
void report_print(const struct settings *settings, const char *label, const struct report *report,
		  const struct stage_outcome *outcome);
/* The members of a JSON object, and the lines of text, for what a report did not share. */
void report_put_sharing_json(const struct report *report);
void report_put_reasons(FILE *out, const struct report *report);
