#include "format/walk.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define SEGMENTS_MAX 4096
/* An entry may come with the fillers that align it at 64 KiB. */
#define MEMBERS_MAX (4 * ENTRIES_MAX)

struct walk {
	const struct cpio_visitor *visitor;
	void *context;
	struct error *err;
	struct cpio_segment segment;
	uint64_t members, unpacked;
	char name[NEWC_NAMESIZE_MAX + 1];
	char target[NEWC_TARGET_MAX + 2];
};

#define VISIT(walk, callback, ...)                                                                 \
	((walk)->visitor->callback                                                                 \
		 ? (walk)->visitor->callback((walk)->context, __VA_ARGS__, (walk)->err)            \
		 : 0)

bool member_is_trailer(const struct cpio_member *member)
{
	return !S_ISLNK(member->header.mode) && strcmp(member->name, NEWC_TRAILER) == 0;
}

bool member_is_implied_root(const struct cpio_member *member)
{
	return S_ISDIR(member->header.mode) && member->header.ino == NEWC_IMPLIED_ROOT_INO &&
	       member->header.namesize == sizeof(".") && strcmp(member->name, ".") == 0;
}

/* The common half of a host's archive has no trailer, and ends with this to show that it is whole.
 */
static bool ends_common_half(const struct cpio_member *member)
{
	return member_is_implied_root(member) && member->header.nlink == 1;
}

bool member_is_marker(const struct cpio_member *member)
{
	return S_ISREG(member->header.mode) && member->header.ino == NEWC_IMPLIED_ROOT_INO &&
	       strcmp(member->name, EARLY_MARKER) == 0;
}

bool member_is_filler(const struct cpio_member *member)
{
	if (!S_ISDIR(member->header.mode))
		return member_is_marker(member);
	return *member->name && (member->header.namesize > strlen(member->name) + 1 ||
				 member_is_implied_root(member));
}

bool member_is_early(const struct cpio_member *member)
{
	return S_ISREG(member->header.mode) && newc_is_early(member->name);
}

uint64_t member_end(const struct cpio_member *member)
{
	return round_up(member->data_offset + member->header.size, NEWC_ALIGN);
}

static int damaged(struct walk *walk, const struct stream *stream, const char *problem)
{
	if (!stream->codec)
		return error_set(walk->err, -EBADMSG, "at byte %" PRIu64 ": %s", stream->position,
				 problem);
	return error_set(walk->err, -EBADMSG,
			 "at byte %" PRIu64 " of the %s segment that starts at %" PRIu64 ": %s",
			 stream->position, stream->codec->name, walk->segment.offset, problem);
}

static int need(struct walk *walk, struct stream *stream, size_t size)
{
	int r = stream_fill(stream, size, walk->err);

	if (r == 0 && stream->available < size)
		return damaged(walk, stream, "cut short inside an entry");
	return r;
}

static int skip_to(struct walk *walk, struct stream *stream, uint64_t position)
{
	int r = stream_skip(stream, position - stream->position, walk->err);

	return r == 0 ? damaged(walk, stream, "cut short inside an entry") : MIN(r, 0);
}

static int read_string(struct walk *walk, struct stream *stream, char *string, size_t size)
{
	int r = need(walk, stream, size);

	if (r == 0)
		*(char *)mempcpy(string, stream->bytes, strnlen(stream->bytes, size)) = '\0';
	return r;
}

static int read_head(struct walk *walk, struct stream *stream, struct cpio_member *member)
{
	const struct newc_header *header = &member->header;
	const char *problem;
	int r;

	if (stream->codec && walk->segment.index == 0 && walk->members == 1 && stream->position > 0)
		return damaged(walk, stream,
			       "the kernel takes no NULs before its very first header");
	if (stream->position % NEWC_ALIGN != 0)
		return damaged(walk, stream, "a header does not start on a multiple of 4");
	r = need(walk, stream, NEWC_HEADER_SIZE);
	if (r < 0)
		return r;
	problem = newc_decode(stream->bytes, &member->header);
	if (problem)
		return damaged(walk, stream, problem);
	member->offset = stream->position;
	member->data_offset = member->offset + newc_head_size(header->namesize);
	stream_consume(stream, NEWC_HEADER_SIZE);
	walk->name[0] = '\0';
	if (header->namesize > 0 && header->namesize <= NEWC_NAMESIZE_MAX) {
		r = read_string(walk, stream, walk->name, header->namesize);
		if (r == 0 && stream->bytes[header->namesize - 1] != '\0')
			return damaged(walk, stream, "a name does not end in NUL");
	}
	if (r == 0)
		r = skip_to(walk, stream, member->data_offset);
	if (r < 0 || !S_ISLNK(header->mode) || header->size > NEWC_TARGET_MAX + 1)
		return r;
	member->target = walk->target;
	return read_string(walk, stream, walk->target, header->size);
}

static int read_data(struct walk *walk, struct stream *stream, uint64_t left)
{
	do {
		size_t size = MIN(left, CPIO_PIECE);
		int r = need(walk, stream, size);

		left -= size;
		if (r == 0)
			r = VISIT(walk, data, stream->bytes, size, left == 0);
		if (r < 0)
			return r;
		stream_consume(stream, size);
	} while (left > 0);
	return 0;
}

/* Returns 1 for a trailer. */
static int walk_member(struct walk *walk, struct stream *stream)
{
	struct cpio_member member = { .name = walk->name, .packed = stream->codec != NULL };
	int r;

	if (++walk->members > MEMBERS_MAX)
		return error_set(walk->err, -E2BIG, "has more than %d members", MEMBERS_MAX);
	r = read_head(walk, stream, &member);
	if (r == 0)
		r = VISIT(walk, member, &member);
	if (r > 0 && S_ISREG(member.header.mode))
		r = read_data(walk, stream, member.header.size);
	if (r >= 0)
		r = skip_to(walk, stream, member_end(&member));
	walk->segment.lacks_trailer =
		r >= 0 && !member_is_trailer(&member) && !ends_common_half(&member);
	return r < 0 ? r : member_is_trailer(&member);
}

static bool stands_at_header(const struct stream *stream)
{
	return stream->available > 0 && stream->bytes[0] == '0';
}

static int walk_raw(struct walk *walk, struct stream *stream)
{
	int r;

	do {
		r = walk_member(walk, stream);
		walk->segment.size = stream->position - walk->segment.offset;
		if (r == 0)
			r = stream_skip_nuls(stream, walk->err);
	} while (r == 0 && stands_at_header(stream));
	return MIN(r, 0);
}

static int walk_packed(struct walk *walk, struct stream *packed)
{
	AUTO(stream) struct stream stream = { 0 };
	uint64_t members_before = walk->members;
	int r = stream_open_unpacked(&stream, packed, walk->segment.codec,
				     STREAM_UNPACKED_MAX - walk->unpacked, walk->err);

	while (r >= 0 && (r = stream_skip_nuls(&stream, walk->err)) == 0 && stream.available > 0)
		r = walk_member(walk, &stream);
	if (r < 0)
		return r;
	walk->unpacked += stream.position;
	walk->segment.size = packed->position - walk->segment.offset;
	walk->segment.unpacked_size = stream.position;
	walk->segment.flaw = stream.traits.flaw;
	walk->segment.branch_filters = stream.traits.branch_filters;
	walk->segment.is_empty = walk->members == members_before;
	return 0;
}

static int walk_segment(struct walk *walk, struct stream *stream, unsigned index)
{
	bool follows_raw = index > 0 && !walk->segment.codec;
	const struct codec *codec;
	int r = stream_fill(stream, CODEC_MAGIC_MAX, walk->err);

	if (r < 0)
		return r;
	codec = codec_detect(stream->bytes, stream->available);
	if (index >= SEGMENTS_MAX)
		return error_set(walk->err, -E2BIG, "has more than %d segments", SEGMENTS_MAX);
	if (!codec && !stands_at_header(stream))
		return damaged(walk, stream, "neither a cpio header nor compressed data");
	if (codec && codec->refusal)
		return damaged(walk, stream, codec->refusal);
	if (follows_raw && stream->position % NEWC_ALIGN != 0)
		return damaged(walk, stream,
			       "what follows a raw segment is not on a multiple of 4");
	walk->segment = (struct cpio_segment){ .index = index,
					       .offset = stream->position,
					       .codec = codec,
					       .lacks_trailer = walk->segment.lacks_trailer };
	r = VISIT(walk, segment_begin, &walk->segment);
	if (r == 0)
		r = codec ? walk_packed(walk, stream) : walk_raw(walk, stream);
	return r < 0 ? r : VISIT(walk, segment_end, &walk->segment);
}

/* The boot configuration that may end an image: text, its size, a checksum and a magic line. */
struct bootconfig {
	uint64_t offset;    /* the size of the image if there is none */
	uint32_t size, sum; /* of the text, according to the footer */
};

#define FOOTER_MAGIC "#BOOTCONFIG\n"
#define FOOTER_MAGIC_SIZE (sizeof(FOOTER_MAGIC) - 1)
#define FOOTER_SIZE (2 * sizeof(uint32_t) + FOOTER_MAGIC_SIZE)
/* Boot loaders round an image up to 4 bytes, and the kernel allows for that. */
#define SLACK 3
#define TEXT_MAX 32767
#define CURE "; attach it again with bootconfig -a"

static int bootconfig_find(const struct cpio_input *input, struct bootconfig *bootconfig,
			   struct error *err)
{
	char tail[FOOTER_SIZE + SLACK];
	const char *magic;
	uint64_t footer;
	uint32_t fields[2];
	int r;

	*bootconfig = (struct bootconfig){ .offset = input->size };
	if (input->size < sizeof(tail))
		return 0;
	r = input->read(input->context, tail, sizeof(tail), input->size - sizeof(tail), err);
	if (r < 0)
		return r;
	magic = memmem(tail + FOOTER_SIZE - FOOTER_MAGIC_SIZE, FOOTER_MAGIC_SIZE + SLACK,
		       FOOTER_MAGIC, FOOTER_MAGIC_SIZE);
	if (!magic)
		return 0;
	footer = magic + FOOTER_MAGIC_SIZE - FOOTER_SIZE - tail;
	memcpy(fields, tail + footer, sizeof(fields));
	footer += input->size - sizeof(tail);
	bootconfig->size = le32toh(fields[0]);
	bootconfig->sum = le32toh(fields[1]);
	if (bootconfig->size > footer)
		return error_set(err, -EBADMSG,
				 "its bootconfig claims to be larger than the image" CURE);
	bootconfig->offset = footer - bootconfig->size;
	return 0;
}

/* Fails with -EBADMSG where the kernel would leave it in the image, and then fail to unpack it. */
static int bootconfig_check(const struct cpio_input *input, const struct bootconfig *bootconfig,
			    struct error *err)
{
	char text[TEXT_MAX];
	int r = 0;

	if (bootconfig->size > TEXT_MAX)
		return error_set(
			err, -EBADMSG,
			"its bootconfig is over the kernel's limit of %d bytes; shorten it",
			TEXT_MAX);
	if (bootconfig->size > 0)
		r = input->read(input->context, text, bootconfig->size, bootconfig->offset, err);
	if (r == 0 && newc_sum(0, text, bootconfig->size) != bootconfig->sum)
		return error_set(err, -EBADMSG,
				 "its bootconfig has a wrong checksum or size, so the kernel takes "
				 "it for a damaged segment" CURE);
	return r;
}

int cpio_walk(const struct cpio_input *input, const struct cpio_visitor *visitor, void *context,
	      struct error *err)
{
	struct walk walk = { .visitor = visitor, .context = context, .err = err };
	AUTO(stream) struct stream stream = { 0 };
	unsigned segments = 0;
	struct bootconfig bootconfig;
	int r = bootconfig_find(input, &bootconfig, err);

	if (r == 0)
		r = stream_open(&stream, input, bootconfig.offset, err);
	while (r == 0 && (r = stream_skip_nuls(&stream, err)) == 0 && stream.available > 0)
		r = walk_segment(&walk, &stream, segments++);
	/* After the members, so that all are seen. Its wrong size may be why they seem damaged. */
	if ((r == 0 || r == -EBADMSG) && bootconfig.offset < input->size) {
		AUTO(error) struct error own = { 0 };

		if (bootconfig_check(input, &bootconfig, &own) < 0)
			return error_set(err, own.code, "%s", error_message(&own));
	}
	if (r < 0)
		return r;
	if (segments == 0)
		return error_set(err, -EBADMSG, "holds no cpio archive%s",
				 bootconfig.offset > 0 ? ", but only NULs, as an empty tar does"
						       : "");
	if (visitor->lacks_trailer)
		*visitor->lacks_trailer = walk.segment.lacks_trailer;
	if (walk.segment.lacks_trailer && !walk.segment.codec)
		return error_set(err, -EBADMSG,
				 "has no trailer, so it seems cut short; if it is whole, pipe it "
				 "through gzip");
	if (bootconfig.offset == input->size)
		return 0;
	return VISIT(&walk, bootconfig, bootconfig.offset, input->size - bootconfig.offset);
}
