#include "publish/compress.h"

#include "base/io.h"
#include "publish/compressor.h"

struct writer {
	const struct compress_job *job;
	struct report *report;
	struct error *err;
	bool follows_packed;
};

static bool is_compressible(const struct part *part)
{
	return part->kind == PART_ENTRIES || part->kind == PART_RAW;
}

static int send(struct writer *writer, struct span span, int fd, struct report *report)
{
	const struct compress_job *job = writer->job;
	struct stream_sink sink = stream_sink_of(job->label, fd, REASON_COMPRESSED);

	return copy_range(job->image, span.offset, span.end - span.offset, &sink.sink, job->options,
			  report, writer->err);
}

static int send_compressed(struct writer *writer, struct span span)
{
	const struct compress_job *job = writer->job;
	struct report plain = { 0 };
	struct compressor_run run;
	int r = compressor_start(&run, job->compression, job->fd, writer->err);

	if (r < 0)
		return r;
	r = compressor_finish(&run, send(writer, span, run.input, &plain), job->label, writer->err);
	report_wrote(writer->report, REASON_COMPRESSED, run.size);
	writer->report->not_shared[REASON_COMPRESSED].files +=
		plain.not_shared[REASON_COMPRESSED].files;
	return r;
}

static int separate(struct writer *writer)
{
	static const char nuls[NEWC_NULS_AFTER_PACKED + NEWC_ALIGN];
	uint64_t size = writer->report->written;
	uint64_t count =
		round_up(size + (writer->follows_packed ? NEWC_NULS_AFTER_PACKED : 0), NEWC_ALIGN) -
		size;
	int r = io_write(writer->job->fd, nuls, count);

	report_wrote(writer->report, REASON_HEADERS, count);
	return r < 0 ? error_cause(writer->err, r, "%s: cannot write", writer->job->label) : 0;
}

int compress_write(const struct compress_job *job, struct report *report, struct error *err)
{
	const struct plan *plan = job->layout->plan;
	struct writer writer = { .job = job, .report = report, .err = err };
	int r = 0;

	for (size_t i = 0; r == 0 && i < plan->parts.count; i++) {
		const struct part *part = &plan->parts.items[i];
		struct span span = job->layout->parts[i];

		while (is_compressible(part) && i + 1 < plan->parts.count &&
		       is_compressible(&plan->parts.items[i + 1]))
			span.end = job->layout->parts[++i].end;
		r = separate(&writer);
		if (r == 0)
			r = is_compressible(part) ? send_compressed(&writer, span)
						  : send(&writer, span, job->fd, report);
		writer.follows_packed = is_compressible(part) || part->kind == PART_PACKED;
	}
	report->size = report->written;
	return r;
}
