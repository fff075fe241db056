#include "source/tar/reader.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

#include "base/library.h"
#include "image/archive.h"
#include "source/tar/headers.h"

/*
 * The bytes of a tar, unpacked if need be. libarchive could do that too, but it checks no gzip
 * checksum, and runs other programs for some formats. Must not be moved.
 */
struct tar_input {
	struct tar_options options;
	struct stream packed, unpacked;
	struct stream *plain; /* `packed` or `unpacked` */
	uint64_t before;      /* what the earlier streams have unpacked to */
	uint64_t content_end; /* behind the last byte so far that is not NUL */
};

/* A header or two, where the data behind them is going to be skipped. */
#define PLAIN_STEP (4 * KIB)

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

/* Consumes the next bytes, which last until the next call. *size is 0 at the end. */
static int tar_input_next(struct tar_input *input, const void **bytes, size_t *size,
			  struct error *err)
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
	if (input->options.tap)
		input->options.tap(input->options.context, plain->bytes, *size);
	stream_consume(plain, *size);
	return 0;
}

/* Of one entry. What lies beyond, as a long map of holes may, is not looked at. */
#define HEADERS_MAX (16 * MIB)

#define EACH_FUNCTION(X)                                                                           \
	X(archive_read_new)                                                                        \
	X(archive_read_support_format_tar)                                                         \
	X(archive_read_open2)                                                                      \
	X(archive_read_next_header)                                                                \
	X(archive_read_header_position)                                                            \
	X(archive_read_data_block)                                                                 \
	X(archive_read_data_skip)                                                                  \
	X(archive_read_free)                                                                       \
	X(archive_filter_bytes)                                                                    \
	X(archive_errno)                                                                           \
	X(archive_error_string)                                                                    \
	X(archive_entry_pathname)                                                                  \
	X(archive_entry_hardlink)                                                                  \
	X(archive_entry_symlink)                                                                   \
	X(archive_entry_mode)                                                                      \
	X(archive_entry_uid)                                                                       \
	X(archive_entry_gid)                                                                       \
	X(archive_entry_mtime)                                                                     \
	X(archive_entry_size)                                                                      \
	X(archive_entry_rdev)                                                                      \
	X(archive_entry_sparse_count)                                                              \
	X(archive_entry_xattr_reset)                                                               \
	X(archive_entry_xattr_next)
#define AS_MEMBER(name) FUNCTION(name);
#define AS_SYMBOL(name) SYMBOL(reader, name),

struct tar_reader {
	struct archive *archive;
	struct tar_input input;
	uint64_t position; /* in the entry's data */
	/* The next data at or after `position`. What lies between is a hole. */
	const char *block;
	size_t block_size;
	uint64_t block_offset;
	uint64_t data_end; /* in the tar, if the entry's data has no holes; or 0 */

	/* What libarchive was given last, which ends at `supplied_end` in the tar. */
	const char *supplied;
	size_t supplied_size;
	uint64_t supplied_end;
	uint64_t real_end; /* where NULs were made up for a tar that may lack its end; or 0 */
	/* The bytes from `headers_at` on are kept while libarchive reads an entry's headers. */
	byte_array headers;
	uint64_t headers_at;
	bool keeps_headers;
	struct pax_values global;

	struct error *err;
	EACH_FUNCTION(AS_MEMBER)
};

/* Adds the supplied bytes before `end` to the headers. */
static int keep_headers(struct tar_reader *reader, uint64_t end)
{
	uint64_t from = reader->headers_at + reader->headers.count;
	uint64_t start = reader->supplied_end - reader->supplied_size;

	if (!reader->keeps_headers || from < start || from >= end ||
	    reader->headers.count > HEADERS_MAX)
		return 0;
	if (array_reserve(&reader->headers, end - from) < 0)
		return error_memory(reader->err);
	memcpy(reader->headers.items + reader->headers.count, reader->supplied + (from - start),
	       end - from);
	reader->headers.count += end - from;
	return 0;
}

static la_ssize_t supply(struct archive *archive, void *context, const void **bytes)
{
	static const char end[3 * TAR_BLOCK];
	struct tar_reader *reader = context;
	size_t size;

	if (reader->err->code || keep_headers(reader, reader->supplied_end) < 0 ||
	    tar_input_next(&reader->input, bytes, &size, reader->err) < 0)
		return ARCHIVE_FATAL;
	if (size == 0 && reader->input.options.may_lack_end && !reader->real_end) {
		reader->real_end = MAX(reader->supplied_end, 1);
		*bytes = end;
		size = sizeof(end);
	}
	reader->supplied = *bytes;
	reader->supplied_size = size;
	reader->supplied_end += size;
	return (la_ssize_t)size;
}

/* Skips what it can without reading, which cannot fail, and returns how much that was. */
static la_int64_t skip(struct archive *archive, void *context, la_int64_t count)
{
	struct tar_reader *reader = context;
	struct stream *plain = reader->input.plain;
	uint64_t before = plain->position;

	if (plain == &reader->input.packed && !reader->keeps_headers)
		stream_skip(plain, count, reader->err);
	if (plain->position > before)
		reader->supplied_size = 0;
	reader->supplied_end += plain->position - before;
	return (la_int64_t)(plain->position - before);
}

/* A failure of the input says more than libarchive's account of it. */
static int fail(const struct tar_reader *reader)
{
	return reader->err->code
		       ?: error_set(reader->err, -EBADMSG,
				    "is a tar that is damaged or cut short: %s",
				    reader->archive_error_string(reader->archive)
					    ?: "no cause is given");
}

int tar_reader_new(const struct tar_options *options, struct tar_reader **result, struct error *err)
{
	AUTO(tar_reader) struct tar_reader *reader = calloc(1, sizeof(*reader));
	int r;

	if (!reader)
		return error_memory(err);
	reader->err = err;
	reader->keeps_headers = true;
	reader->input.options = *options;
	reader->input.plain =
		options->is_compressed ? &reader->input.unpacked : &reader->input.packed;
	reader->input.unpacked.ends = true;
	const struct symbol symbols[] = { EACH_FUNCTION(AS_SYMBOL) };

	r = library_load("libarchive.so.13", symbols, COUNT_OF(symbols), err);
	if (r == 0)
		r = stream_open(&reader->input.packed, &reader->input.options.input,
				options->input.size, err);
	if (r < 0)
		return r;
	reader->archive = reader->archive_read_new();
	if (!reader->archive)
		return error_memory(err);
	if (reader->archive_read_support_format_tar(reader->archive) != ARCHIVE_OK ||
	    reader->archive_read_open2(reader->archive, reader, NULL, supply, skip, NULL) !=
		    ARCHIVE_OK)
		return fail(reader);
	*result = TAKE(reader);
	return 0;
}

void tar_reader_free(struct tar_reader *reader)
{
	if (!reader)
		return;
	if (reader->archive)
		reader->archive_read_free(reader->archive);
	stream_cleanup(&reader->input.unpacked);
	stream_cleanup(&reader->input.packed);
	free(reader->headers.items);
	free(reader);
}

static bool is_capable(const struct tar_reader *reader, struct archive_entry *entry)
{
	const void *value;
	const char *name;
	size_t size;

	reader->archive_entry_xattr_reset(entry);
	while (reader->archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
		if (strcmp(name, "security.capability") == 0)
			return true;
	return false;
}

/* libarchive takes the end of the file for the end of the tar, and so it does any block of NULs. */
static int check_end(struct tar_reader *reader)
{
	uint64_t end = reader->archive_read_header_position(reader->archive);
	const void *bytes;
	size_t size = 1;
	int r = 0;

	if (reader->real_end &&
	    MAX(reader->data_end, end + 1 - MIN(end + 1, TAR_BLOCK)) > reader->real_end)
		return error_set(reader->err, -EBADMSG, "is a tar that is cut short");
	if (reader->archive_filter_bytes(reader->archive, 0) - end < TAR_BLOCK)
		return error_set(reader->err, -EBADMSG,
				 "is a tar that is cut short between two entries");
	/* Going through what is left also checks the checksum of a compressed stream. */
	while (r == 0 && size > 0)
		r = tar_input_next(&reader->input, &bytes, &size, reader->err);
	if (r == 0 && reader->input.content_end > end)
		return error_set(
			reader->err, -EBADMSG,
			"is a tar with more behind its end; if it is several, give each by itself");
	return r;
}

/*
 * A name that is not ASCII cannot be converted to the C locale, and so keeps its bytes. The errno
 * for that depends on the headers that libarchive was built with: EFTYPE if they have it.
 */
static bool is_about_conversion(const struct tar_reader *reader)
{
	int number = reader->archive_errno(reader->archive);
	const char *text = reader->archive_error_string(reader->archive) ?: "";

	return number == EILSEQ || strstr(text, "converted");
}

/* Returns ARCHIVE_OK, ARCHIVE_EOF or a negative errno. */
static int next_header(struct tar_reader *reader, struct archive_entry **found)
{
	int status;

	if (!reader->keeps_headers && reader->archive_read_data_skip(reader->archive) != ARCHIVE_OK)
		return fail(reader);
	if (!reader->keeps_headers)
		reader->headers.count = 0;
	reader->headers_at = reader->archive_filter_bytes(reader->archive, 0);
	/* Data that was taken to be in place would otherwise be that of the entries behind it. */
	if (reader->data_end && reader->headers_at != round_up(reader->data_end, TAR_BLOCK))
		return error_set(reader->err, -EBADMSG,
				 "is a tar with holes that libarchive does not tell of; pack it "
				 "without --sparse");
	reader->keeps_headers = true;
	status = reader->archive_read_next_header(reader->archive, found);
	keep_headers(reader, reader->archive_filter_bytes(reader->archive, 0));
	reader->keeps_headers = false;
	if (status == ARCHIVE_WARN && is_about_conversion(reader))
		status = ARCHIVE_OK;
	return reader->err->code || (status != ARCHIVE_OK && status != ARCHIVE_EOF) ? fail(reader)
										    : status;
}

static int next_block(struct tar_reader *reader)
{
	const void *bytes;
	la_int64_t offset;
	int status = reader->archive_read_data_block(reader->archive, &bytes, &reader->block_size,
						     &offset);

	if (status != ARCHIVE_OK && status != ARCHIVE_EOF)
		return fail(reader);
	/* At the end, the offset is that of the end of the last hole. */
	if (offset < 0 || (uint64_t)offset < reader->position + (status == ARCHIVE_EOF))
		return error_set(reader->err, -EBADMSG, "is a tar with a damaged map of holes");
	reader->block = bytes;
	reader->block_offset = offset;
	return 0;
}

/* libarchive 3.8.10 counts no holes in a file that is all hole, so its first block has to tell. */
static int find_data(struct tar_reader *reader, struct archive_entry *found,
		     struct tar_entry *entry)
{
	int r;

	if (!S_ISREG(entry->mode) || entry->first_name || entry->size <= 0 ||
	    reader->archive_entry_sparse_count(found) > 0)
		return 0;
	r = next_block(reader);
	if (r < 0 || reader->block_offset > 0)
		return r;
	reader->data_end = entry->offset + entry->size;
	entry->is_in_place = reader->input.plain == &reader->input.packed;
	return 0;
}

int tar_reader_next(struct tar_reader *reader, struct tar_entry *entry)
{
	struct archive_entry *found = NULL;
	int r = next_header(reader, &found);

	*entry = (struct tar_entry){ 0 };
	if (r != ARCHIVE_OK)
		return r < 0 ? r : check_end(reader);
	reader->position = reader->block_offset = reader->block_size = reader->data_end = 0;
	*entry = (struct tar_entry){
		.name = reader->archive_entry_pathname(found) ?: "",
		.first_name = reader->archive_entry_hardlink(found),
		.target = reader->archive_entry_symlink(found),
		.mode = reader->archive_entry_mode(found),
		.uid = reader->archive_entry_uid(found),
		.gid = reader->archive_entry_gid(found),
		.mtime = reader->archive_entry_mtime(found),
		.size = reader->archive_entry_size(found),
		.rdev = reader->archive_entry_rdev(found),
		.is_capable = is_capable(reader, found),
		.offset = reader->archive_filter_bytes(reader->archive, 0),
	};
	tar_headers_correct(reader->headers.items, reader->headers.count, &reader->global, entry);
	return find_data(reader, found, entry);
}

/* archive_read_data() would fill the holes, but gives nothing of a file that has no data at all. */
int tar_reader_read(struct tar_reader *reader, char *bytes, size_t size)
{
	while (size > 0) {
		size_t count = MIN(size, reader->block_offset - reader->position);

		if (count > 0) {
			memset(bytes, 0, count);
		} else if (reader->block_size > 0) {
			count = MIN(size, reader->block_size);
			memcpy(bytes, reader->block, count);
			reader->block += count;
			reader->block_size -= count;
			reader->block_offset += count;
		} else if (next_block(reader) < 0) {
			return reader->err->code;
		}
		reader->position += count;
		bytes += count;
		size -= count;
	}
	return 0;
}
