/* Between the files that index an initramfs. */
#pragma once

#include "source/initramfs.h"

/* indexer.c: for the callbacks of a walk whose context begins with a pointer to the initramfs. */
int indexer_keep_member(void *context, const struct cpio_member *member, struct error *err);
int indexer_keep_segment(void *context, const struct cpio_segment *segment, struct error *err);
int indexer_keep_bootconfig(void *context, uint64_t offset, uint64_t size, struct error *err);

/* flatten.c: indexes it for --flatten, which unpacks its files. */
int flatten_index(struct initramfs *initramfs, const struct cpio_input *input,
		  const struct rules *rules, struct error *err);
