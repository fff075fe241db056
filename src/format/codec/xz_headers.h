/*
 * Follows the framing of an xz stream to find what the kernel's smaller decoder lacks. Each block
 * names its own filters, and liblzma does not tell which.
 */
#pragma once

#include "format/codec/codec.h"

#define XZ_HEADER_MAX 1024

/* The branch (BCJ) filters, by their ids in the format. */
enum xz_branch_filter {
	XZ_X86 = 4,
	XZ_POWERPC,
	XZ_IA64,
	XZ_ARM,
	XZ_ARMTHUMB,
	XZ_SPARC,
	XZ_ARM64,
	XZ_RISCV,
};

/* Zeroed to begin with. */
struct xz_headers {
	enum {
		XZ_AT_STREAM,
		XZ_AT_BLOCK,
		XZ_AT_CHUNK,
		XZ_DONE
	} place;
	uint64_t position;
	uint64_t next; /* where the header in `bytes` starts */
	size_t check_size;
	size_t gathered;
	unsigned char bytes[XZ_HEADER_MAX];
};

/* Takes the stream in pieces of any size. Finding damage is left to the decoder. */
void xz_headers_read(struct xz_headers *headers, const char *bytes, size_t size,
		     struct codec_traits *traits);
