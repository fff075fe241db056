#include "format/sniff.h"

#include <string.h>

#include "format/walk.h"

#define HEAD_SIZE 2048
#define TAR_BLOCK 512
#define TAR_SUM_AT 148
#define TAR_SUM_SIZE 8

struct head {
	const char *bytes;
	size_t size;
};

#define MAGIC(offset, literal) .at = (offset), .magic = (literal), .size = sizeof(literal) - 1
#define BINARY_CPIO                                                                                \
	"a binary cpio archive, which the kernel does not read; unpack it with cpio -i, and give " \
	"the folder"
#define KERNEL "a Linux kernel; give its initramfs instead"

static const struct foreign {
	size_t at;
	const char *magic;
	size_t size;
	const char *what;
} foreigners[] = {
	{ MAGIC(0, "\xc7\x71"), .what = BINARY_CPIO },
	{ MAGIC(0, "\x71\xc7"), .what = BINARY_CPIO },
	{ MAGIC(0, "\x27\x05\x19\x56"),
	  .what = "a U-Boot image; take its contents out with dumpimage, or with tail -c +65" },
	{ MAGIC(0, "\xd0\x0d\xfe\xed"),
	  .what = "a U-Boot FIT image or a device tree; take the ramdisk out with dumpimage" },
	{ MAGIC(0, "hsqs"),
	  .what = "a squashfs image; unpack it with unsquashfs, or convert it with sqfs2tar" },
	{ MAGIC(0, "PK\3\4"),
	  .what = "a zip archive; convert it with bsdtar -cf - @FILE, or unpack it" },
	{ MAGIC(0x202, "HdrS"), .what = KERNEL },        /* x86 */
	{ MAGIC(56, "ARM\x64"), .what = KERNEL },        /* arm64 */
	{ MAGIC(56, "RSC\5"), .what = KERNEL },          /* riscv */
	{ MAGIC(36, "\x18\x28\x6f\1"), .what = KERNEL }, /* arm */
	{ MAGIC(0, "MZ\0\0zimg"), .what = KERNEL },
	{ MAGIC(0, "\177ELF"),
	  .what = "an ELF program or kernel; put it into a folder, or name it in a list" },
	{ MAGIC(1080, "\x53\xef"), .what = "an ext2, ext3 or ext4 image, as an old initrd is; "
					   "mount it, and give the folder" },
	{ MAGIC(1024, "\xe2\xe1\xf5\xe0"),
	  .what = "an EROFS image; mount it, and give the folder" },
};

static bool has(struct head head, size_t at, const char *magic, size_t size)
{
	return head.size >= at + size && memcmp(head.bytes + at, magic, size) == 0;
}

static bool is_text(struct head head)
{
	return !memchr(head.bytes, '\0', head.size);
}

static bool is_pe(struct head head)
{
	return has(head, 0, "MZ", 2) && !is_text(head);
}

/* The oldest tars have no magic number, but all have a checksum. */
static bool is_tar(struct head head)
{
	char field[TAR_SUM_SIZE + 1] = "";
	unsigned long sum = (unsigned long)' ' * TAR_SUM_SIZE;

	if (head.size < TAR_BLOCK || is_text(head))
		return false;
	for (size_t i = 0; i < TAR_BLOCK; i++)
		if (i < TAR_SUM_AT || i >= TAR_SUM_AT + TAR_SUM_SIZE)
			sum += (unsigned char)head.bytes[i];
	memcpy(field, head.bytes + TAR_SUM_AT, TAR_SUM_SIZE);
	return strtoul(field, NULL, 8) == sum;
}

/* One that is damaged or cut, which a member of a cpio archive may look like as well. */
static bool has_tar_magic(struct head head)
{
	return has(head, 257, "ustar", 5) && !is_text(head);
}

static const char *foreign_name(struct head head)
{
	for (const struct foreign *foreign = foreigners;
	     foreign < &foreigners[COUNT_OF(foreigners)]; foreign++)
		if (has(head, foreign->at, foreign->magic, foreign->size) && !is_text(head))
			return foreign->what;
	return NULL;
}

/* What is wrong with the stream is left for the real reader to say. */
static struct head unpack_head(const struct cpio_input *input, const struct codec *codec,
			       char room[HEAD_SIZE])
{

	AUTO(error) struct error ignored = { 0 };
	AUTO(stream) struct stream packed = { 0 }, plain = { 0 };
	struct head head = { .bytes = room };

	if (stream_open(&packed, input, input->size, &ignored) < 0)
		return head;
	while (codec && head.size < HEAD_SIZE &&
	       stream_open_unpacked(&plain, &packed, codec, STREAM_UNPACKED_MAX, &ignored) == 0) {
		bool is_whole = stream_fill(&plain, HEAD_SIZE, &ignored) == 0;

		head.size = MIN(plain.available, HEAD_SIZE);
		memcpy(room, plain.bytes, head.size);
		/* pzstd begins with a frame that holds nothing. */
		if (!is_whole || codec != &codec_zstd_skippable)
			break;
		codec = &codec_zstd;
		stream_cleanup(&plain);
	}
	return head;
}

int sniff(const struct cpio_input *input, const char *label, enum format *format, struct error *err)
{
	char room[HEAD_SIZE];
	struct head head = { .bytes = room, .size = MIN(input->size, HEAD_SIZE) };
	int r = head.size > 0 ? input->read(input->context, room, head.size, 0, err) : 0;
	const struct codec *codec;
	const char *foreign;

	if (r < 0)
		return r;
	codec = is_tar(head) ? NULL : codec_detect(head.bytes, head.size);
	*format = cpio_is_image(head.bytes, head.size) ? FORMAT_INITRAMFS : FORMAT_LIST;
	if (codec)
		head = unpack_head(input, codec, room);
	if (!is_tar(head) && has(head, 0, "0707", 4))
		return 0;
	if (is_tar(head) || has_tar_magic(head)) {
		*format = codec ? FORMAT_COMPRESSED_TAR : FORMAT_TAR;
		return 0;
	}
	foreign = foreign_name(head);
	if (foreign)
		return error_set(err, -EMEDIUMTYPE, "%s: is %s%s%s%s", label,
				 codec ? "compressed with " : "", codec ? codec->name : "",
				 codec ? ", and is " : "", foreign);
	if (codec && head.size > 0 && head.bytes[0] != '0' && head.bytes[0] != '\0')
		return error_set(
			err, -EBADMSG,
			"%s: is compressed with %s, but holds neither a cpio archive nor a tar",
			label, codec->name);
	if (!codec && is_pe(head))
		*format = FORMAT_UKI;
	return 0;
}
