#include "source/tar/input.h"

#include "base/bytes.h"

/* A header or two, where the data behind them is going to be skipped. */
#define PLAIN_STEP (4 * KIB)

int tar_input_open(struct tar_input *input, const struct cpio_input *file, bool is_compressed,
		   struct error *err)
{
	input->file = *file;
	input->plain = is_compressed ? &input->unpacked : &input->packed;
	input->unpacked.ends = true;
	return stream_open(&input->packed, &input->file, file->size, err);
}

void tar_input_cleanup(struct tar_input *input)
{
	stream_cleanup(&input->unpacked);
	stream_cleanup(&input->packed);
}

/* Parallel compressors write many streams. */
static int unpack_more(struct tar_input *input, struct error *err)
{
	struct stream *packed = &input->packed, *unpacked = &input->unpacked;
	int r = stream_fill(unpacked, 1, err);

	while (r == 0 && unpacked->available == 0) {
		const struct codec *codec;

		r = stream_skip_nuls(packed, err);
		if (r == 0)
			r = stream_fill(packed, CODEC_MAGIC_MAX, err);
		if (r < 0 || packed->available == 0)
			return r;
		codec = codec_detect(packed->bytes, packed->available);
		if (!codec)
			return error_set(
				err, -EBADMSG,
				"something that is not compressed follows the compressed tar");
		input->before += unpacked->position;
		stream_cleanup(unpacked);
		r = stream_open_unpacked(unpacked, packed, codec,
					 STREAM_UNPACKED_MAX - input->before, err);
		if (r == 0)
			r = stream_fill(unpacked, 1, err);
	}
	return r;
}

int tar_input_next(struct tar_input *input, const void **bytes, size_t *size, struct error *err)
{
	struct stream *plain = input->plain;
	int r = plain == &input->packed ? stream_fill(plain, PLAIN_STEP, err)
					: unpack_more(input, err);

	*bytes = plain->bytes;
	*size = r < 0 ? 0 : plain->available;
	if (*size == 0)
		return r;
	for (size_t end = bytes_are_zero(plain->bytes, *size) ? 0 : *size; end > 0; end--) {
		if (plain->bytes[end - 1] != '\0') {
			input->content_end = input->before + plain->position + end;
			break;
		}
	}
	stream_consume(plain, *size);
	return 0;
}

uint64_t tar_input_skip(struct tar_input *input, uint64_t count)
{
	AUTO(error) struct error ignored = { 0 };
	uint64_t before = input->plain->position;

	if (input->plain == &input->packed)
		stream_skip(input->plain, count, &ignored);
	return input->plain->position - before;
}

int tar_input_finish(struct tar_input *input, struct error *err)
{
	size_t size = 1;
	const void *bytes;
	int r = 0;

	while (r == 0 && size > 0)
		r = tar_input_next(input, &bytes, &size, err);
	return r;
}
