#include "source/installed/modinfo.h"

#include <string.h>

#include "base/text.h"
#include "program/elf_file.h"

#define UNPACKED_MAX GIB

/* Leaves `bytes` empty if the file is not compressed. */
static int unpack(int fd, uint64_t size, byte_array *bytes, struct error *err)
{
	struct cpio_input input = cpio_input_of_file(&fd, size);
	AUTO(stream) struct stream packed = { 0 };
	AUTO(stream) struct stream plain = { 0 };
	const struct codec *codec;
	int r = stream_open(&packed, &input, size, err);

	if (r == 0)
		r = stream_fill(&packed, CODEC_MAGIC_MAX, err);
	codec = r == 0 ? codec_detect(packed.bytes, packed.available) : NULL;
	if (!codec)
		return r;
	r = stream_open_unpacked(&plain, &packed, codec, UNPACKED_MAX, err);
	while (r == 0 && (r = stream_fill(&plain, 1, err)) == 0 && plain.available > 0) {
		if (bytes_append(bytes, plain.bytes, plain.available) < 0)
			return error_memory(err);
		stream_consume(&plain, plain.available);
	}
	return r;
}

static int read_open(int fd, uint64_t size, byte_array *info, struct error *err)
{
	AUTO(array) byte_array unpacked = { 0 };
	AUTO(elf_file) struct elf_file file = { 0 };
	const Elf_Data *section;
	int r = unpack(fd, size, &unpacked, err);

	if (r == 0)
		r = elf_file_open(
			&file,
			&(struct elf_input){ .bytes = unpacked.items,
					     .fd = fd,
					     .size = unpacked.items ? unpacked.count : size },
			err);
	section = r == 0 ? elf_file_section(&file, ".modinfo") : NULL;
	if (section &&
	    (bytes_append(info, section->d_buf, section->d_size) < 0 || array_push(info, '\0') < 0))
		return error_memory(err);
	return r;
}

int modinfo_read(const struct source_file *module, byte_array *info, struct error *err)
{
	AUTO_CLOSE int fd = source_file_open(module, err);
	int result, r;

	if (fd < 0)
		return fd;
	result = read_open(fd, module->stamp.size, info, err);
	r = source_file_check(module, fd, err);
	return r < 0 || result == 0 ? r : error_context(err, result, "%s", module->path);
}

char *modinfo_next(char **at, const char *end, const char *prefix)
{
	while (*at < end) {
		char *string = *at;

		*at += strlen(string) + 1;
		if (text_starts_with(string, prefix))
			return string + strlen(prefix);
	}
	return NULL;
}
