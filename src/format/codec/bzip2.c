/* Decoding bzip2 with libbz2. */
#include <bzlib.h>

#include "base/library.h"
#include "format/codec/codec.h"

struct bzip2 {
	bz_stream stream;
	FUNCTION(BZ2_bzDecompressInit);
	FUNCTION(BZ2_bzDecompress);
	FUNCTION(BZ2_bzDecompressEnd);
};

static int bzip2_start(void *state, struct error *err)
{
	struct bzip2 *bzip2 = state;
	int r = LIBRARY_LOAD("libbz2.so.1", err, SYMBOL(bzip2, BZ2_bzDecompressInit),
			     SYMBOL(bzip2, BZ2_bzDecompress), SYMBOL(bzip2, BZ2_bzDecompressEnd));

	if (r == 0 && bzip2->BZ2_bzDecompressInit(&bzip2->stream, 0, 0) != BZ_OK)
		return error_memory(err);
	return r;
}

static const char *bzip2_step(void *state, struct flow *flow)
{
	struct bzip2 *bzip2 = state;
	bz_stream *stream = &bzip2->stream;
	int status;

	stream->next_in = (char *)flow->in;
	stream->avail_in = flow->in_size;
	stream->next_out = flow->out;
	stream->avail_out = flow->out_size;
	status = bzip2->BZ2_bzDecompress(stream);
	flow_advance(flow, flow->in_size - stream->avail_in, flow->out_size - stream->avail_out);
	flow->finished = status == BZ_STREAM_END;
	if (status == BZ_OK || status == BZ_STREAM_END)
		return NULL;
	return status == BZ_MEM_ERROR ? "out of memory" : "damaged data";
}

static void bzip2_finish(void *state)
{
	struct bzip2 *bzip2 = state;

	bzip2->BZ2_bzDecompressEnd(&bzip2->stream);
}

const struct codec codec_bzip2 = {
	.name = "bzip2",
	.magic = "BZh",
	.magic_size = 3,
	.state_size = sizeof(struct bzip2),
	.start = bzip2_start,
	.step = bzip2_step,
	.finish = bzip2_finish,
};
