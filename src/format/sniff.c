#include "format/sniff.h"

#include <endian.h>

#define HEAD_SIZE 2048

#define TAR_SUM_AT 148
#define TAR_SUM_SIZE 8
#define LONG_MAGIC 8 /* no list begins with one of this size by chance */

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
	{ MAGIC(0, "ANDROID!"),
	  .what = "an Android boot image; take the ramdisk out with unpack_bootimg" },
	{ MAGIC(0, "VNDRBOOT"),
	  .what = "an Android vendor boot image; take the ramdisk out with unpack_bootimg" },
	{ MAGIC(0, "!<arch>\ndebian-binary"),
	  .what = "a Debian package (.deb); give the tar that dpkg-deb --fsys-tarfile prints" },
	{ MAGIC(0, "!<arch>\n"), .what = "an ar archive; unpack it with ar x" },
	{ MAGIC(0, "\xed\xab\xee\xdb"),
	  .what = "an RPM package; convert it with rpm2archive, or bsdtar -cf - @FILE" },
	{ MAGIC(0, "7z\xbc\xaf\x27\x1c"),
	  .what = "a 7-Zip archive; convert it with bsdtar -cf - @FILE, or unpack it" },
	{ MAGIC(0, "QFI\xfb"), .what = "a qcow2 disk image; mount it, and give the folder" },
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

static bool is_initramfs(struct head head)
{
	return codec_detect(head.bytes, head.size) || has(head, 0, "0707", 4) ||
	       has(head, 0, "\0\0\0", 4);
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

bool sniff_is_tar(const char *bytes, size_t size)
{
	return is_tar((struct head){ .bytes = bytes, .size = size });
}

static const char *foreign_name(struct head head)
{
	for (const struct foreign *foreign = foreigners;
	     foreign < &foreigners[COUNT_OF(foreigners)]; foreign++)
		if (has(head, foreign->at, foreign->magic, foreign->size) &&
		    (!is_text(head) || foreign->size >= LONG_MAGIC))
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
	while (head.size < HEAD_SIZE &&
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
	*format = is_initramfs(head) ? FORMAT_INITRAMFS : FORMAT_LIST;
	if (codec)
		head = unpack_head(input, codec, room);
	if (!is_tar(head) && has(head, 0, "0707", 4))
		return 0;
	/* The magic finds a damaged or cut tar. A member of a cpio archive may have it too. */
	if (is_tar(head) || (has(head, 257, "ustar", 5) && !is_text(head))) {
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
	if (!codec && has(head, 0, "MZ", 2) && !is_text(head))
		*format = FORMAT_UKI;
	return 0;
}

#define HEADER_POINTER_AT 0x3c

struct pe_header {
	char magic[4];
	uint16_t machine, sections;
	uint32_t time, symbols_at, symbols;
	uint16_t optional_size, flags;
};

struct pe_section {
	char name[8];
	uint32_t size, address;
	uint32_t stored_size, offset; /* the first is rounded up */
	char rest[16];
};

static int read_part(const struct cpio_input *file, void *part, size_t size, uint64_t offset,
		     struct error *err)
{
	if (offset + size > file->size)
		return error_set(err, -EBADMSG, "is a PE file that is cut short in its headers");
	return file->read(file->context, part, size, offset, err);
}

/* Of a UKI's profiles, the first boots by default, and its sections override the common ones. */
static int find_sections(const struct cpio_input *file, struct pe_section *ucode,
			 struct pe_section *initrd, struct error *err)
{
	struct pe_header header = { 0 };
	struct pe_section section;
	unsigned profiles = 0;
	uint32_t pointer = 0;
	uint64_t at;
	int r = read_part(file, &pointer, sizeof(pointer), HEADER_POINTER_AT, err);

	if (r == 0)
		r = read_part(file, &header, sizeof(header), le32toh(pointer), err);
	if (r < 0)
		return r;
	if (memcmp(header.magic, "PE\0", sizeof(header.magic)) != 0)
		return error_set(err, -EBADMSG, "begins like a UKI, but has no PE header");
	at = le32toh(pointer) + sizeof(header) + le16toh(header.optional_size);
	for (unsigned i = 0; i < le16toh(header.sections) && profiles < 2; i++) {
		r = read_part(file, &section, sizeof(section), at + i * sizeof(section), err);
		if (r < 0)
			return r;
		profiles += strncmp(section.name, ".profile", sizeof(section.name)) == 0;
		if (strncmp(section.name, ".ucode", sizeof(section.name)) == 0)
			*ucode = section;
		if (strncmp(section.name, ".initrd", sizeof(section.name)) == 0)
			*initrd = section;
	}
	return 0;
}

static int locate(const struct cpio_input *file, const struct pe_section *section,
		  struct uki_section *result, struct error *err)
{
	*result = (struct uki_section){ .offset = le32toh(section->offset),
					.size = le32toh(section->size) };
	if (result->size > 0 && (result->size > le32toh(section->stored_size) ||
				 result->offset + result->size > file->size))
		return error_set(err, -EBADMSG, "is a UKI that is cut short in its %s section",
				 section->name);
	return 0;
}

int uki_find_sections(const struct cpio_input *file, struct uki_section sections[UKI_SECTIONS],
		      struct error *err)
{
	struct pe_section ucode = { 0 }, initrd = { 0 };
	int r = find_sections(file, &ucode, &initrd, err);

	if (r < 0)
		return r;
	if (ucode.size == 0 && initrd.size == 0)
		return error_set(err, -EMEDIUMTYPE,
				 "is a kernel, a UKI or another EFI program with no .initrd "
				 "section; give its initramfs instead");
	r = locate(file, &ucode, &sections[0], err);
	return r < 0 ? r : locate(file, &initrd, &sections[1], err);
}
