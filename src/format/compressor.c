/* The compressors. Each library is loaded when it is first needed. */
#include "format/compressor.h"

#define ZLIB_CONST
#include <bzlib.h>
#include <endian.h>
#include <lz4.h>
#include <lz4hc.h>
#include <lzma.h>
#include <lzo/lzo1x.h>
#include <stdatomic.h>
#include <zlib.h>
#include <zstd.h>

#include "base/library.h"
#include "base/text.h"
#include "base/threads.h"

/* The level of mkinitramfs. At the usual one, an image would grow although it has lost files. */
#define ZSTD_AS_GENERATED 9

static bool is_last(const struct packing *packing)
{
	return packing->offset + packing->in_size == packing->size;
}

static int emit_word(struct packing *packing, uint32_t word)
{
	return packing->emit(packing, &word, sizeof(word));
}

struct zstd {
	ZSTD_CCtx *context;
	FUNCTION(ZSTD_createCCtx);
	FUNCTION(ZSTD_CCtx_setParameter);
	FUNCTION(ZSTD_CCtx_setPledgedSrcSize);
	FUNCTION(ZSTD_compressStream2);
	FUNCTION(ZSTD_isError);
	FUNCTION(ZSTD_getErrorName);
	FUNCTION(ZSTD_freeCCtx);
};

static int zstd_start(void *state, struct error *err)
{
	struct zstd *zstd = state;
	int r = LIBRARY_LOAD("libzstd.so.1", err, SYMBOL(zstd, ZSTD_createCCtx),
			     SYMBOL(zstd, ZSTD_CCtx_setParameter),
			     SYMBOL(zstd, ZSTD_CCtx_setPledgedSrcSize),
			     SYMBOL(zstd, ZSTD_compressStream2), SYMBOL(zstd, ZSTD_isError),
			     SYMBOL(zstd, ZSTD_getErrorName), SYMBOL(zstd, ZSTD_freeCCtx));

	return r < 0 || (zstd->context = zstd->ZSTD_createCCtx()) ? r : error_memory(err);
}

/* With workers, libzstd gives the same bytes for any number of them, but others than without. */
static int zstd_step(void *state, struct packing *packing)
{
	struct zstd *zstd = state;
	ZSTD_inBuffer in = { .src = packing->in, .size = packing->in_size };
	size_t left;
	int r;

	if (packing->offset == 0) {
		zstd->ZSTD_CCtx_setParameter(zstd->context, ZSTD_c_compressionLevel,
					     (int)packing->level);
		zstd->ZSTD_CCtx_setParameter(zstd->context, ZSTD_c_checksumFlag, true);
		zstd->ZSTD_CCtx_setParameter(zstd->context, ZSTD_c_nbWorkers,
					     packing->size > 4 * PACK_STEP ? (int)packing->threads
									   : 0);
		zstd->ZSTD_CCtx_setPledgedSrcSize(zstd->context, packing->size);
	}
	do {
		ZSTD_outBuffer out = { .dst = packing->room, .size = PACK_ROOM };

		left = zstd->ZSTD_compressStream2(zstd->context, &out, &in,
						  is_last(packing) ? ZSTD_e_end : ZSTD_e_continue);
		r = zstd->ZSTD_isError(left) ? error_set(packing->err, -EIO, "zstd: %s",
							 zstd->ZSTD_getErrorName(left))
					     : packing->emit(packing, out.dst, out.pos);
	} while (r == 0 && (is_last(packing) ? left > 0 : in.pos < in.size));
	return r;
}

static void zstd_finish(void *state)
{
	struct zstd *zstd = state;

	zstd->ZSTD_freeCCtx(zstd->context);
}

/*
 * zlib has no threads. So a step is deflated in pieces, each of which knows the window before it
 * and ends on a byte, and which thus join into one stream.
 */
#define GZIP_PIECES 16
#define GZIP_PIECE (PACK_STEP / GZIP_PIECES)
#define GZIP_PIECE_ROOM (PACK_ROOM / GZIP_PIECES)
#define GZIP_WINDOW (1U << MAX_WBITS)
#define GZIP_MEMORY_LEVEL 8

struct gzip {
	FUNCTION(deflateInit2_);
	FUNCTION(deflateSetDictionary);
	FUNCTION(deflate);
	FUNCTION(deflateEnd);
	FUNCTION(crc32);
	const struct packing *packing;
	atomic_size_t next;
	size_t sizes[GZIP_PIECES]; /* 0 for a piece that has lacked memory */
	uint32_t crc;
	Bytef window[GZIP_WINDOW]; /* the end of the step before */
};

static int gzip_start(void *state, struct error *err)
{
	struct gzip *gzip = state;

	return LIBRARY_LOAD("libz.so.1", err, SYMBOL(gzip, deflateInit2_),
			    SYMBOL(gzip, deflateSetDictionary), SYMBOL(gzip, deflate),
			    SYMBOL(gzip, deflateEnd), SYMBOL(gzip, crc32));
}

static void *gzip_deflate(void *state)
{
	struct gzip *gzip = state;
	const struct packing *packing = gzip->packing;

	for (size_t i; (i = atomic_fetch_add(&gzip->next, 1)) * GZIP_PIECE < packing->in_size;) {
		size_t left = packing->in_size - i * GZIP_PIECE;
		z_stream stream = { .next_in = (const Bytef *)packing->in + i * GZIP_PIECE,
				    .avail_in = MIN(left, GZIP_PIECE),
				    .next_out = (Bytef *)packing->room + i * GZIP_PIECE_ROOM,
				    .avail_out = GZIP_PIECE_ROOM };

		gzip->sizes[i] = 0;
		if (gzip->deflateInit2_(&stream, (int)packing->level, Z_DEFLATED, -MAX_WBITS,
					GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY, ZLIB_VERSION,
					sizeof(stream)) != Z_OK)
			continue;
		if (i > 0 || packing->offset > 0)
			gzip->deflateSetDictionary(
				&stream, i > 0 ? stream.next_in - GZIP_WINDOW : gzip->window,
				GZIP_WINDOW);
		gzip->deflate(&stream,
			      is_last(packing) && left <= GZIP_PIECE ? Z_FINISH : Z_SYNC_FLUSH);
		assert(stream.avail_in == 0 && stream.avail_out > 0);
		gzip->sizes[i] = stream.total_out;
		gzip->deflateEnd(&stream);
	}
	return NULL;
}

static int gzip_step(void *state, struct packing *packing)
{
	/* Deflate, with no name and no time, from Unix. */
	static const char header[] = { 0x1f, (char)0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3 };
	size_t pieces = round_up(packing->in_size, GZIP_PIECE) / GZIP_PIECE;
	struct gzip *gzip = state;
	int r = packing->offset == 0 ? packing->emit(packing, header, sizeof(header)) : 0;

	gzip->packing = packing;
	gzip->next = 0;
	gzip->crc = gzip->crc32(packing->offset == 0 ? 0 : gzip->crc, (const Bytef *)packing->in,
				packing->in_size);
	threads_run(MIN(packing->threads, pieces), gzip_deflate, gzip);
	for (size_t i = 0; r == 0 && i < pieces; i++)
		r = gzip->sizes[i] > 0 ? packing->emit(packing, packing->room + i * GZIP_PIECE_ROOM,
						       gzip->sizes[i])
				       : error_memory(packing->err);
	if (r < 0 || is_last(packing))
		return r ?: emit_word(packing, htole32(gzip->crc)) ?: emit_word(packing, htole32((uint32_t)packing->size));
	memcpy(gzip->window, packing->in + packing->in_size - GZIP_WINDOW, GZIP_WINDOW);
	return 0;
}

struct liblzma {
	lzma_stream stream;
	lzma_block block;
	FUNCTION(lzma_lzma_preset);
	FUNCTION(lzma_block_header_size);
	FUNCTION(lzma_block_header_encode);
	FUNCTION(lzma_block_encoder);
	FUNCTION(lzma_block_unpadded_size);
	FUNCTION(lzma_alone_encoder);
	FUNCTION(lzma_code);
	FUNCTION(lzma_end);
};

static int liblzma_start(void *state, struct error *err)
{
	struct liblzma *lzma = state;

	return LIBRARY_LOAD(
		"liblzma.so.5", err, SYMBOL(lzma, lzma_lzma_preset),
		SYMBOL(lzma, lzma_block_header_size), SYMBOL(lzma, lzma_block_header_encode),
		SYMBOL(lzma, lzma_block_encoder), SYMBOL(lzma, lzma_block_unpadded_size),
		SYMBOL(lzma, lzma_alone_encoder), SYMBOL(lzma, lzma_code), SYMBOL(lzma, lzma_end));
}

static int liblzma_code(struct liblzma *lzma, struct packing *packing, lzma_ret status)
{
	lzma_stream *stream = &lzma->stream;
	int r = 0;

	stream->next_in = (const uint8_t *)packing->in;
	stream->avail_in = packing->in_size;
	while (r == 0 && status == LZMA_OK && (is_last(packing) || stream->avail_in > 0)) {
		stream->next_out = (uint8_t *)packing->room;
		stream->avail_out = PACK_ROOM;
		status = lzma->lzma_code(stream, is_last(packing) ? LZMA_FINISH : LZMA_RUN);
		r = packing->emit(packing, packing->room, PACK_ROOM - stream->avail_out);
	}
	if (r < 0 || status == LZMA_OK || status == LZMA_STREAM_END)
		return r;
	return status == LZMA_MEM_ERROR
		       ? error_memory(packing->err)
		       : error_set(packing->err, -EIO, "liblzma failed with code %d", status);
}

/* The kernel checks only CRC32, and allocates the whole of the dictionary that a block asks for. */
static int xz_step(void *state, struct packing *packing)
{
	struct liblzma *lzma = state;
	lzma_options_lzma options;
	lzma_filter filters[] = { { LZMA_FILTER_LZMA2, &options }, { LZMA_VLI_UNKNOWN, NULL } };
	lzma_ret status = LZMA_OK;
	int r = 0;

	if (packing->offset == 0) {
		lzma->lzma_lzma_preset(&options, packing->level);
		options.dict_size = MIN(options.dict_size, MAX(packing->size, LZMA_DICT_SIZE_MIN));
		lzma->block = (lzma_block){ .check = LZMA_CHECK_CRC32,
					    .compressed_size = LZMA_VLI_UNKNOWN,
					    .uncompressed_size = LZMA_VLI_UNKNOWN,
					    .filters = filters };
		status = lzma->lzma_block_header_size(&lzma->block)
				 ?: lzma->lzma_block_header_encode(&lzma->block, (uint8_t *)packing->room)
				 ?: lzma->lzma_block_encoder(&lzma->stream, &lzma->block);
		lzma->block.filters = NULL;
		r = packing->emit(packing, packing->room, lzma->block.header_size);
	}
	r = r ?: liblzma_code(lzma, packing, status);
	packing->unpadded_size = lzma->lzma_block_unpadded_size(&lzma->block);
	return r;
}

int xz_put_header(byte_array *bytes, struct error *err)
{
	/* The magic, the flags for CRC32, and their own. */
	static const char header[LZMA_STREAM_HEADER_SIZE] = "\xfd"
							    "7zXZ\0\0\x01\x69\x22\xde\x36";

	return bytes_append(bytes, header, sizeof(header)) < 0 ? error_memory(err) : 0;
}

int xz_put_index(const struct xz_block *blocks, size_t count, byte_array *bytes, struct error *err)
{
	struct {
		FUNCTION(lzma_index_init);
		FUNCTION(lzma_index_append);
		FUNCTION(lzma_index_size);
		FUNCTION(lzma_index_buffer_encode);
		FUNCTION(lzma_index_end);
		FUNCTION(lzma_stream_footer_encode);
	} lzma;
	int r = LIBRARY_LOAD("liblzma.so.5", err, SYMBOL(&lzma, lzma_index_init),
			     SYMBOL(&lzma, lzma_index_append), SYMBOL(&lzma, lzma_index_size),
			     SYMBOL(&lzma, lzma_index_buffer_encode), SYMBOL(&lzma, lzma_index_end),
			     SYMBOL(&lzma, lzma_stream_footer_encode));
	lzma_index *index = r < 0 ? NULL : lzma.lzma_index_init(NULL);
	lzma_stream_flags flags = { .check = LZMA_CHECK_CRC32 };
	bool is_sound = index != NULL;

	if (!index)
		return r ?: error_memory(err);
	for (size_t i = 0; is_sound && i < count; i++)
		is_sound = lzma.lzma_index_append(index, NULL, blocks[i].unpadded_size,
						  blocks[i].size) == LZMA_OK;
	flags.backward_size = lzma.lzma_index_size(index);
	is_sound = is_sound &&
		   array_reserve(bytes, flags.backward_size + LZMA_STREAM_HEADER_SIZE) == 0 &&
		   lzma.lzma_index_buffer_encode(index, (uint8_t *)bytes->items, &bytes->count,
						 bytes->capacity) == LZMA_OK &&
		   lzma.lzma_stream_footer_encode(&flags, (uint8_t *)bytes->items + bytes->count) ==
			   LZMA_OK;
	bytes->count += is_sound ? LZMA_STREAM_HEADER_SIZE : 0;
	lzma.lzma_index_end(index, NULL);
	return is_sound ? 0 : error_memory(err);
}

static int lzma_step(void *state, struct packing *packing)
{
	struct liblzma *lzma = state;
	lzma_options_lzma options;

	lzma->lzma_lzma_preset(&options, packing->level);
	return liblzma_code(
		lzma, packing,
		packing->offset > 0 ? LZMA_OK : lzma->lzma_alone_encoder(&lzma->stream, &options));
}

static void liblzma_finish(void *state)
{
	struct liblzma *lzma = state;

	lzma->lzma_end(&lzma->stream);
}

struct lz4 {
	FUNCTION(LZ4_compress_default);
	FUNCTION(LZ4_compress_HC);
};

static int lz4_start(void *state, struct error *err)
{
	struct lz4 *lz4 = state;

	return LIBRARY_LOAD("liblz4.so.1", err, SYMBOL(lz4, LZ4_compress_default),
			    SYMBOL(lz4, LZ4_compress_HC));
}

/* A step is just one block of the legacy format. */
static int lz4_step(void *state, struct packing *packing)
{
	const struct lz4 *lz4 = state;
	int level = (int)packing->level, in_size = (int)packing->in_size;
	int size = level < LZ4HC_CLEVEL_MIN ? lz4->LZ4_compress_default(packing->in, packing->room,
									in_size, PACK_ROOM)
					    : lz4->LZ4_compress_HC(packing->in, packing->room,
								   in_size, PACK_ROOM, level);

	if (size <= 0)
		return error_memory(packing->err);
	return (packing->offset == 0 ? packing->emit(packing, codec_lz4.magic, codec_lz4.magic_size) : 0)
		       ?: emit_word(packing, htole32(size)) ?: packing->emit(packing, packing->room, size);
}

struct bzip2 {
	bz_stream stream;
	FUNCTION(BZ2_bzCompressInit);
	FUNCTION(BZ2_bzCompress);
	FUNCTION(BZ2_bzCompressEnd);
};

static int bzip2_start(void *state, struct error *err)
{
	struct bzip2 *bzip2 = state;

	return LIBRARY_LOAD("libbz2.so.1", err, SYMBOL(bzip2, BZ2_bzCompressInit),
			    SYMBOL(bzip2, BZ2_bzCompress), SYMBOL(bzip2, BZ2_bzCompressEnd));
}

/* libbz2 does nothing for a stream that has ended or never begun. */
static void bzip2_finish(void *state)
{
	struct bzip2 *bzip2 = state;

	bzip2->BZ2_bzCompressEnd(&bzip2->stream);
}

static int bzip2_step(void *state, struct packing *packing)
{
	struct bzip2 *bzip2 = state;
	bz_stream *stream = &bzip2->stream;
	int status = BZ_OK, r = 0;

	if (packing->offset == 0) {
		bzip2_finish(bzip2);
		status = bzip2->BZ2_bzCompressInit(stream, (int)packing->level, 0, 0);
	}
	stream->next_in = (char *)packing->in;
	stream->avail_in = packing->in_size;
	while (r == 0 && status >= 0 &&
	       (is_last(packing) ? status != BZ_STREAM_END : stream->avail_in > 0)) {
		stream->next_out = packing->room;
		stream->avail_out = PACK_ROOM;
		status = bzip2->BZ2_bzCompress(stream, is_last(packing) ? BZ_FINISH : BZ_RUN);
		r = packing->emit(packing, packing->room, PACK_ROOM - stream->avail_out);
	}
	return status < 0 ? error_memory(packing->err) : r;
}

#define LZO_BLOCK (256 * KIB) /* the most that the kernel takes */
#define LZO_MAGIC_SIZE 9

struct lzo {
	FUNCTION(lzo1x_999_compress);
	FUNCTION(lzo_adler32);
	lzo_align_t memory[LZO1X_999_MEM_COMPRESS / sizeof(lzo_align_t) + 1];
};

static int lzo_start(void *state, struct error *err)
{
	struct lzo *lzo = state;

	return LIBRARY_LOAD("liblzo2.so.2", err, SYMBOL(lzo, lzo1x_999_compress),
			    SYMBOL(lzo, lzo_adler32));
}

/* codec/lzo.c describes the format. A block that does not shrink is stored as it is. */
static int lzo_step(void *state, struct packing *packing)
{
	/* Three versions, the method and its level, flags for Adler-32, and no mode, time or name.
	 */
	static const unsigned char header[34] =
		"\x89LZO\0\r\n\x1a\n\x10\x40\x20\xa0\x09\x40\x03\x09\x03\0\0\x0d";
	struct lzo *lzo = state;
	int r = 0;

	if (packing->offset == 0)
		r = packing->emit(packing, header, sizeof(header))
			    ?: emit_word(packing, htobe32(lzo->lzo_adler32(
							  1, header + LZO_MAGIC_SIZE,
							  sizeof(header) - LZO_MAGIC_SIZE)));
	for (size_t at = 0; r == 0 && at < packing->in_size; at += LZO_BLOCK) {
		const unsigned char *plain = (const unsigned char *)packing->in + at;
		lzo_uint size = MIN(packing->in_size - at, LZO_BLOCK), packed = size;

		lzo->lzo1x_999_compress(plain, size, (unsigned char *)packing->room, &packed,
					lzo->memory);
		r = emit_word(packing, htobe32(size)) ?: emit_word(packing, htobe32(MIN(packed, size)))
			    ?: emit_word(packing, htobe32(lzo->lzo_adler32(1, plain, size)))
			    ?: packing->emit(packing, packed < size ? packing->room : (const char *)plain, MIN(packed, size));
	}
	return r == 0 && is_last(packing) ? emit_word(packing, 0) : r;
}

#define NEVER UINT_MAX

static const struct compressor compressors[] = {
	{ "zstd", &codec_zstd, 1, 3, 19, 6, false, sizeof(struct zstd), zstd_start, zstd_step,
	  zstd_finish },
	{ "gzip", &codec_gzip, 1, 6, 9, NEVER, false, sizeof(struct gzip), gzip_start, gzip_step,
	  NULL },
	{ "pigz", &codec_gzip, 1, 6, 9, NEVER, false, sizeof(struct gzip), gzip_start, gzip_step,
	  NULL },
	{ "xz", &codec_xz, 0, 6, 9, 2, false, sizeof(struct liblzma), liblzma_start, xz_step,
	  liblzma_finish },
	{ "lz4", &codec_lz4, 1, 1, 12, NEVER, false, sizeof(struct lz4), lz4_start, lz4_step,
	  NULL },
	{ "bzip2", &codec_bzip2, 1, 9, 9, NEVER, true, sizeof(struct bzip2), bzip2_start,
	  bzip2_step, bzip2_finish },
	{ "lzma", &codec_lzma, 0, 6, 9, NEVER, true, sizeof(struct liblzma), liblzma_start,
	  lzma_step, liblzma_finish },
	{ "lzop", &codec_lzo, 1, 9, 9, NEVER, true, sizeof(struct lzo), lzo_start, lzo_step, NULL },
};

int compression_parse(const char *text, struct compression *compression, struct error *err)
{
	size_t length = strcspn(text, ":");

	for (size_t i = 0; i < COUNT_OF(compressors); i++) {
		const struct compressor *compressor = &compressors[i];
		uint64_t level = compressor->usual;

		if (compressor->is_inherited || strlen(compressor->name) != length ||
		    memcmp(text, compressor->name, length) != 0)
			continue;
		if (text[length] &&
		    (!text_to_number(text + length + 1, 10, compressor->most, &level) ||
		     level < compressor->least))
			return error_set(err, -EINVAL, "%s has the levels %u to %u",
					 compressor->name, compressor->least, compressor->most);
		*compression = (struct compression){ .compressor = compressor, .level = level };
		return 0;
	}
	return error_set(err, -EINVAL, "expected zstd, gzip, xz or lz4, with an optional :LEVEL");
}

/* By name, since a format may have several framings, and the kernel reads the compressor's. */
struct compression compression_of(const struct codec *codec)
{
	const struct compressor *compressor = compressors;

	while (compressor < &compressors[COUNT_OF(compressors) - 1] &&
	       strcmp(compressor->codec->name, codec->name) != 0)
		compressor++;
	return (struct compression){ .compressor = compressor,
				     .level = compressor->codec == &codec_zstd
						      ? ZSTD_AS_GENERATED
						      : compressor->usual };
}
