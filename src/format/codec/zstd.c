/* Decoding zstd with libzstd. */
#include <zstd.h>

#include "base/library.h"
#include "format/codec/codec.h"

struct zstd {
	ZSTD_DStream *stream; /* by default it refuses windows over 128 MiB */
	FUNCTION(ZSTD_createDStream);
	FUNCTION(ZSTD_decompressStream);
	FUNCTION(ZSTD_isError);
	FUNCTION(ZSTD_getErrorName);
	FUNCTION(ZSTD_freeDStream);
};

static int zstd_start(void *state, struct error *err)
{
	struct zstd *zstd = state;
	int r = LIBRARY_LOAD("libzstd.so.1", err, SYMBOL(zstd, ZSTD_createDStream),
			     SYMBOL(zstd, ZSTD_decompressStream), SYMBOL(zstd, ZSTD_isError),
			     SYMBOL(zstd, ZSTD_getErrorName), SYMBOL(zstd, ZSTD_freeDStream));

	if (r < 0)
		return r;
	zstd->stream = zstd->ZSTD_createDStream();
	return zstd->stream ? 0 : error_memory(err);
}

static const char *zstd_step(void *state, struct flow *flow)
{
	struct zstd *zstd = state;
	ZSTD_inBuffer in = { .src = flow->in, .size = flow->in_size, .pos = 0 };
	ZSTD_outBuffer out = { .dst = flow->out, .size = flow->out_size, .pos = 0 };
	size_t status = zstd->ZSTD_decompressStream(zstd->stream, &out, &in);

	if (zstd->ZSTD_isError(status))
		return zstd->ZSTD_getErrorName(status);
	flow_advance(flow, in.pos, out.pos);
	flow->finished = status == 0;
	return NULL;
}

static void zstd_finish(void *state)
{
	struct zstd *zstd = state;

	zstd->ZSTD_freeDStream(zstd->stream);
}

const struct codec codec_zstd = {
	.name = "zstd",
	.magic = "\x28\xb5\x2f\xfd",
	.magic_size = 4,
	.state_size = sizeof(struct zstd),
	.start = zstd_start,
	.step = zstd_step,
	.finish = zstd_finish,
};

const struct codec codec_zstd_skippable = {
	.name = "zstd",
	.magic = "\x50\x2a\x4d\x18",
	.magic_size = 4,
	.refusal = "a skippable zstd frame, which the kernel does not read; avoid pzstd",
	.state_size = sizeof(struct zstd),
	.start = zstd_start,
	.step = zstd_step,
	.finish = zstd_finish,
};
