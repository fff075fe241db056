/* Decoding gzip with zlib. */
#define ZLIB_CONST
#include <zlib.h>

#include "base/library.h"
#include "format/codec/codec.h"

#define GZIP_FRAMING 16

#define FLAGS_AT 3
#define HAS_HEADER_CRC 0x02
#define HAS_EXTRA_FIELD 0x04
#define HAS_COMMENT 0x10

struct gzip {
	z_stream stream;
	FUNCTION(inflateInit2_);
	FUNCTION(inflate);
	FUNCTION(inflateEnd);
};

static int gzip_start(void *state, struct error *err)
{
	struct gzip *gzip = state;
	int r = LIBRARY_LOAD("libz.so.1", err, SYMBOL(gzip, inflateInit2_), SYMBOL(gzip, inflate),
			     SYMBOL(gzip, inflateEnd));

	if (r == 0 && gzip->inflateInit2_(&gzip->stream, GZIP_FRAMING + MAX_WBITS, ZLIB_VERSION,
					  sizeof(z_stream)) != Z_OK)
		return error_memory(err);
	return r;
}

static const char *gzip_step(void *state, struct flow *flow)
{
	struct gzip *gzip = state;
	z_stream *stream = &gzip->stream;
	int flags = stream->total_in == 0 && flow->in_size > FLAGS_AT ? flow->in[FLAGS_AT] : 0;
	int status;

	/* Of the header's optional parts the kernel skips only the name, and inflates the rest. */
	if (flags & HAS_EXTRA_FIELD)
		flow->traits->flaw =
			"the kernel reads no gzip header with an extra field, such as bgzip's";
	else if (flags & HAS_COMMENT)
		flow->traits->flaw = "the kernel reads no gzip header with a comment";
	else if (flags & HAS_HEADER_CRC)
		flow->traits->flaw = "the kernel reads no gzip header with a header CRC";
	stream->next_in = (const Bytef *)flow->in;
	stream->avail_in = flow->in_size;
	stream->next_out = (Bytef *)flow->out;
	stream->avail_out = flow->out_size;
	status = gzip->inflate(stream, Z_NO_FLUSH);
	flow_advance(flow, flow->in_size - stream->avail_in, flow->out_size - stream->avail_out);
	flow->finished = status == Z_STREAM_END;
	if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR)
		return NULL;
	return stream->msg ? stream->msg : "damaged data";
}

static void gzip_finish(void *state)
{
	struct gzip *gzip = state;

	gzip->inflateEnd(&gzip->stream);
}

const struct codec codec_gzip = {
	.name = "gzip",
	.magic = "\x1f\x8b",
	.magic_size = 2,
	.state_size = sizeof(struct gzip),
	.start = gzip_start,
	.step = gzip_step,
	.finish = gzip_finish,
};
