#include "save/compress.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>

#include "base/child.h"
#include "base/io.h"
#include "base/text.h"
#include "base/threads.h"

/* A compressor as a child process, and the thread that passes its output on. */
struct compressor_run {
	const char *program;
	pid_t pid;
	int input; /* write the plain bytes here */
	int output, destination;
	pthread_t pump;
	uint64_t size; /* of the output, once finished */
	int pump_result;
};

/* The level of mkinitramfs. At the usual one, an image would grow although it has lost files. */
#define ZSTD_AS_GENERATED 9
#define PIPE_SIZE ((int)MIB)

static const struct compressor {
	const char *name;
	const struct codec *codec;
	unsigned least, usual, most; /* levels */
	const char *flags[2];
	bool is_inherited; /* --compress does not offer it, but an image may have it */
} compressors[] = {
	{ "zstd", &codec_zstd, 1, 3, 19, { "-T0" }, false },
	{ "gzip", &codec_gzip, 1, 6, 9, { "-n" }, false },
	/* gzip on all cores. Its bytes differ, so it is never chosen just for being installed. */
	{ "pigz", &codec_gzip, 1, 6, 9, { "-n" }, false },
	{ "xz", &codec_xz, 0, 6, 9, { "-T0", "--check=crc32" }, false },
	{ "lz4", &codec_lz4, 1, 1, 12, { "-l" }, false },
	{ "bzip2", &codec_bzip2, 1, 9, 9, .is_inherited = true },
	{ "lzma", &codec_lzma, 0, 6, 9, .is_inherited = true },
	{ "lzop", &codec_lzo, 1, 9, 9, .is_inherited = true },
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
	return error_set(err, -EINVAL,
			 "expected zstd, gzip, pigz, xz or lz4, with an optional :LEVEL");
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

const struct codec *compression_codec(const struct compression *compression)
{
	return compression->compressor->codec;
}

static int spawn(struct compressor_run *run, const struct compression *compression, int input,
		 int output)
{
	/* A compressor's variables would change its output, or the framing, behind our back. */
	static const char *const dropped[] = { "GZIP", "PIGZ", "XZ_", "ZSTD_", "LZ4_", NULL };
	const char *const *flags = compression->compressor->flags;
	char level[16];
	const char *arguments[] = { run->program, "-cq", level, flags[0], flags[1], NULL };
	struct child child = { .arguments = arguments,
			       .environment = dropped,
			       .streams = { input, output, STDERR_FILENO } };

	snprintf(level, sizeof(level), "-%u", compression->level);
	return child_start(&child, &run->pid);
}

/* Closing the pipe on failure ends the child, and with it the writing to the child. */
static void *pump(void *context)
{
	struct compressor_run *run = context;
	char buffer[128 * KIB];
	ssize_t size;

	do {
		size = TEMP_FAILURE_RETRY(read(run->output, buffer, sizeof(buffer)));
		run->pump_result =
			size < 0 ? negative_errno() : io_write(run->destination, buffer, size);
		run->size += MAX(size, 0);
	} while (size > 0 && run->pump_result == 0);
	fd_cleanup(&run->output);
	return NULL;
}

static int open_pipe(int *reader, int *writer)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return negative_errno();
	*reader = ends[0];
	*writer = ends[1];
	fcntl(*writer, F_SETPIPE_SZ, PIPE_SIZE);
	return 0;
}

/* What the child writes goes to `destination`. After success, compressor_finish() must follow. */
static int compressor_start(struct compressor_run *run, const struct compression *compression,
			    int destination, struct error *err)
{
	const char *name = compression->compressor->name;
	AUTO_CLOSE int child_input = -1, child_output = -1;
	int r;

	*run = (struct compressor_run){
		.program = name, .input = -1, .output = -1, .destination = destination
	};
	r = open_pipe(&child_input, &run->input);
	if (r == 0)
		r = open_pipe(&run->output, &child_output);
	if (r == 0)
		r = spawn(run, compression, child_input, child_output);
	if (r == 0)
		r = thread_start(&run->pump, pump, run);
	if (r == 0)
		return 0;
	fd_cleanup(&run->input);
	fd_cleanup(&run->output);
	if (run->pid > 0)
		child_wait(run->pid);
	if (r == -ENOENT)
		return error_set(err, r, "--compress needs the program %s; install it", name);
	return error_cause(err, r, "cannot run %s", name);
}

/* `fed` is how writing the input went. Returns the failure that explains the others. */
static int compressor_finish(struct compressor_run *run, int fed, const char *label,
			     struct error *err)
{
	int status;

	if (fed < 0 && fed != -EPIPE)
		kill(run->pid, SIGKILL);
	fd_cleanup(&run->input);
	pthread_join(run->pump, NULL);
	status = child_wait(run->pid);
	if (run->pump_result < 0)
		return error_cause(err, run->pump_result, "%s: cannot write", label);
	if (fed < 0 && fed != -EPIPE)
		return fed;
	if (status != 0)
		return child_check(run->program, status, "", err);
	if (fed < 0 || run->size == 0)
		return error_set(err, -EIO, "%s ended without compressing all of its input",
				 run->program);
	return 0;
}

static bool is_compressible(const struct part *part)
{
	return !part->codec && !part->stays_raw;
}

static int send_nuls(const char *label, int fd, uint64_t count, struct report *report,
		     struct error *err)
{
	static const char nuls[2 * NEWC_ALIGN];
	int r;

	assert(count <= sizeof(nuls));
	r = io_write(fd, nuls, count);
	report_wrote(report, REASON_HEADERS, count);
	return r < 0 ? error_cause(err, r, "%s: cannot write", label) : 0;
}

int compress_write(const struct compression *compression, const struct layout *layout,
		   const struct copy_options *options, const char *label, int fd,
		   struct report *report, struct error *err)
{
	const struct plan *plan = layout->plan;
	struct segment_end end = { 0 };
	int r;

	for (size_t i = 0; i < plan->parts.count; i++) {
		const struct part *part = &plan->parts.items[i];
		const struct codec *codec = part_codec(part, compression_codec(compression));
		bool packs = is_compressible(part);
		struct span span = layout->parts[i];
		struct compressor_run run = { 0 };
		struct report plain = { 0 };
		struct stream_sink sink;

		while (packs && i + 1 < plan->parts.count &&
		       is_compressible(&plan->parts.items[i + 1]))
			span.end = layout->parts[++i].end;
		r = send_nuls(label, fd, framing_gap(&end, codec), report, err);
		if (r == 0 && packs)
			r = compressor_start(&run, compression, fd, err);
		if (r < 0)
			return r;
		sink = stream_sink_of(label, packs ? run.input : fd, REASON_COMPRESSED);
		r = copy_range(&layout->image, span.offset, span.end - span.offset, &sink.sink,
			       options, packs ? &plain : report, err);
		end = (struct segment_end){ .codec = codec,
					    .nuls = part->nuls,
					    .is_uneven = part->is_uneven };
		if (packs) {
			r = compressor_finish(&run, r, label, err);
			report_wrote(report, REASON_COMPRESSED, run.size);
			report->not_shared[REASON_COMPRESSED].files +=
				plain.not_shared[REASON_COMPRESSED].files;
			end.nuls = 0;
			end.is_uneven = (span.end - span.offset) % NEWC_ALIGN != 0;
		}
		if (r < 0)
			return r;
		end.offset = report->written;
	}
	r = send_nuls(label, fd, framing_tail(&end), report, err);
	report->size = report->written;
	return r;
}
