/* What stage asks of an image and a kernel, so that a machine that has booted goes on booting. */
#pragma once

#include "check/kernel.h"
#include "job/output.h"

/* The caller sets the first two members, and zeroes the rest. Each refusal is an objection. */
struct boot_judge {
	struct output *output;
	const struct loader_entry *entry;

	const char
		*kernel_label; /* of the kernel that is going to boot the image; NULL if unknown */
	struct kernel kernel, previous;
};

/* As kernel_examine(), for the file at `path`. */
int kernel_examine_file(const char *path, struct kernel *kernel, struct error *err);

/* Refuses what can be refused before anything is written. */
int boot_judge_begin(struct boot_judge *judge, const struct image *image, struct error *err);
/* Checks the finished bytes, which were made of `sources`, and passes on the warnings. */
int boot_judge_image(struct boot_judge *judge, const struct cpio_input *input,
		     const struct stack *sources, struct error *err);
/* Returns 1 if the entry's present kernel boots with `image`. If not, a note says why. */
int boot_judge_previous(struct boot_judge *judge, const char *image, struct error *err);
