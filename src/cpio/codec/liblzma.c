#include "cpio/codec/liblzma.h"

int liblzma_load(struct liblzma *library, struct error *err)
{
	const struct symbol symbols[] = {
		SYMBOL(library, lzma_stream_decoder),
		SYMBOL(library, lzma_alone_decoder),
		SYMBOL(library, lzma_code),
		SYMBOL(library, lzma_end),
	};

	return library_load("liblzma.so.5", symbols, COUNT_OF(symbols), err);
}

const char *liblzma_step(struct liblzma *library, struct flow *flow, size_t in_size,
			 size_t out_size)
{
	lzma_stream *stream = &library->stream;
	lzma_ret status;

	stream->next_in = (const uint8_t *)flow->in;
	stream->avail_in = in_size;
	stream->next_out = (uint8_t *)flow->out;
	stream->avail_out = out_size;
	status = library->lzma_code(stream, LZMA_RUN);
	flow_advance(flow, in_size - stream->avail_in, out_size - stream->avail_out);
	flow->finished = status == LZMA_STREAM_END;
	if (status == LZMA_OK || status == LZMA_STREAM_END || status == LZMA_BUF_ERROR)
		return NULL;
	if (status == LZMA_OPTIONS_ERROR)
		return "has a filter or an option that this liblzma lacks; recompress it";
	return status == LZMA_MEMLIMIT_ERROR ? "needs more than 256 MiB of memory" : "damaged data";
}

void liblzma_finish(struct liblzma *library)
{
	if (library->lzma_end)
		library->lzma_end(&library->stream);
}
