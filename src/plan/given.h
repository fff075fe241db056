/* Plans for the drop-ins: the names as they are given, in that order, with nothing implied. */
#pragma once

#include "plan/plan.h"
#include "source/list/parse.h"

/* As gen_init_cpio numbers and describes them. Entries without a file get `now` as their mtime. */
int plan_from_kernel_list(const struct list_text *text, const struct recipe *recipe, time_t now,
			  struct plan **result, struct error *err);

struct name_list {
	const char *bytes; /* paths, each ended by `separator` */
	size_t size;
	char separator;
	const char *prefix; /* a file whose bytes come first, or NULL */
};

/* As cpio -o would take them. */
int plan_from_names(const struct name_list *names, const struct recipe *recipe,
		    struct plan **result, struct error *err);
