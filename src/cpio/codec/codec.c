#include "cpio/codec/codec.h"

#include <dlfcn.h>
#include <string.h>

static const struct codec refused[] = {
	{ .name = "lz4",
	  .magic = "\x04\x22\x4d\x18",
	  .magic_size = 4,
	  .refusal = "an lz4 frame, which the kernel does not read; use lz4 -l" },
	{ .name = "zstd",
	  .magic = "\x50\x2a\x4d\x18",
	  .magic_size = 4,
	  .refusal = "a skippable zstd frame, which the kernel does not read; avoid pzstd" },
	{ .name = "bzip2",
	  .magic = "BZh",
	  .magic_size = 3,
	  .refusal = "bzip2, which vcpio does not read; recompress it" },
	{ .name = "lzo",
	  .magic = "\x89LZO",
	  .magic_size = 4,
	  .refusal = "lzo, which vcpio does not read; recompress it" },
};

const struct codec *codec_detect(const char *bytes, size_t size)
{
	static const struct codec *const codecs[] = {
		&codec_gzip, &codec_zstd, &codec_xz,   &codec_lzma, &codec_lz4,
		&refused[0], &refused[1], &refused[2], &refused[3],
	};

	for (size_t i = 0; i < COUNT_OF(codecs); i++)
		if (size >= codecs[i]->magic_size &&
		    memcmp(bytes, codecs[i]->magic, codecs[i]->magic_size) == 0)
			return codecs[i];
	return NULL;
}

int codec_load(const char *library, const struct symbol *symbols, size_t count, struct error *err)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NODELETE);
	int r = 0;

	if (!handle)
		return error_set(err, -ENOENT, "reading it needs %s; install that library",
				 library);
	for (size_t i = 0; i < count && r == 0; i++) {
		void *function = dlsym(handle, symbols[i].name);

		memcpy(symbols[i].pointer, &function, sizeof(function));
		if (!function)
			r = error_set(err, -ENOSYS, "%s lacks %s", library, symbols[i].name);
	}
	dlclose(handle);
	return r;
}

void flow_advance(struct flow *flow, size_t read, size_t written)
{
	flow->in += read;
	flow->in_size -= read;
	flow->out += written;
	flow->out_size -= written;
}
