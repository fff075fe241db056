/*
 * lzma ends at the size in its header or, without one, at a marker. Given both, the kernel stops
 * at the size and takes the marker for the next segment.
 */
#include <endian.h>
#include <string.h>

#include "cpio/codec/liblzma.h"

#define SIZE_AT 5
#define HEADER_SIZE 13

struct lzma {
	struct liblzma library;
	char header[HEADER_SIZE];
	unsigned surplus; /* bytes read after the last was written */
};

static int lzma_start(void *state, struct error *err)
{
	struct liblzma *library = &((struct lzma *)state)->library;
	int r = liblzma_load(library, err);

	if (r == 0 && library->lzma_alone_decoder(&library->stream, LIBLZMA_MEMORY_MAX) != LZMA_OK)
		return error_memory(err);
	return r;
}

static uint64_t stated_size(const struct lzma *lzma)
{
	uint64_t size;

	memcpy(&size, lzma->header + SIZE_AT, sizeof(size));
	return le64toh(size);
}

static const char *read_header(struct lzma *lzma, struct flow *flow)
{
	size_t done = lzma->library.stream.total_in, count = MIN(flow->in_size, HEADER_SIZE - done);

	memcpy(lzma->header + done, flow->in, count);
	if (done + count == HEADER_SIZE && stated_size(lzma) == 0)
		flow->traits->flaw = "the kernel cannot read lzma whose header gives a size of 0";
	return liblzma_step(&lzma->library, flow, count, flow->out_size);
}

/*
 * liblzma does not say whether it met a marker, so the end is fed to it a byte at a time. Without
 * a marker it wants at most one byte beyond the last that it writes; with one, at least two.
 */
static const char *read_end(struct lzma *lzma, struct flow *flow, uint64_t left)
{
	const char *problem =
		liblzma_step(&lzma->library, flow, MIN(flow->in_size, 1), flow->out_size);

	if (left > 0 || stated_size(lzma) == 0 || ++lzma->surplus < 2)
		return problem;
	flow->traits->flaw = "the kernel reads lzma with a size or an end marker, not both";
	/* liblzma 5.4 takes a marker that comes in pieces for damage, once it has read all of it.
	 */
	flow->finished |= problem != NULL;
	return NULL;
}

static const char *lzma_step(void *state, struct flow *flow)
{
	struct lzma *lzma = state;
	uint64_t left;

	if (lzma->library.stream.total_in < HEADER_SIZE)
		return read_header(lzma, flow);
	/* An unknown size is the largest, so its end is never near. */
	left = stated_size(lzma) - lzma->library.stream.total_out;
	if (left <= 1)
		return read_end(lzma, flow, left);
	return liblzma_step(&lzma->library, flow, flow->in_size, MIN(flow->out_size, left - 1));
}

static void lzma_finish(void *state)
{
	liblzma_finish(&((struct lzma *)state)->library);
}

const struct codec codec_lzma = {
	.name = "lzma",
	.magic = "\x5d\0\0",
	.magic_size = 3,
	.state_size = sizeof(struct lzma),
	.start = lzma_start,
	.step = lzma_step,
	.finish = lzma_finish,
};
