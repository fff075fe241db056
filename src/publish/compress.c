#include "publish/compress.h"

#include "base/io.h"
#include "cpio/framing.h"
#include "publish/compressor.h"

struct writer {
	const struct compress_job *job;
	struct report *report;
	struct error *err;
};

static bool is_compressible(const struct part *part)
{
	return !part->codec && !part->stays_raw;
}

static int send(struct writer *writer, struct span span, int fd, struct report *report)
{
	const struct compress_job *job = writer->job;
	struct stream_sink sink = stream_sink_of(job->label, fd, REASON_COMPRESSED);

	return copy_range(&job->layout->image, span.offset, span.end - span.offset, &sink.sink,
			  job->options, report, writer->err);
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

static int send_nuls(struct writer *writer, uint64_t count)
{
	static const char nuls[2 * NEWC_ALIGN];
	int r;

	assert(count <= sizeof(nuls));
	r = io_write(writer->job->fd, nuls, count);
	report_wrote(writer->report, REASON_HEADERS, count);
	return r < 0 ? error_cause(writer->err, r, "%s: cannot write", writer->job->label) : 0;
}

int compress_write(const struct compress_job *job, struct report *report, struct error *err)
{
	const struct plan *plan = job->layout->plan;
	struct writer writer = { .job = job, .report = report, .err = err };
	struct segment_end end = { 0 };
	int r = 0;

	for (size_t i = 0; r == 0 && i < plan->parts.count; i++) {
		const struct part *part = &plan->parts.items[i];
		const struct codec *codec = part_codec(part, compression_codec(job->compression));
		struct span span = job->layout->parts[i];

		while (is_compressible(part) && i + 1 < plan->parts.count &&
		       is_compressible(&plan->parts.items[i + 1]))
			span.end = job->layout->parts[++i].end;
		r = send_nuls(&writer, framing_gap(&end, codec));
		if (r == 0)
			r = is_compressible(part) ? send_compressed(&writer, span)
						  : send(&writer, span, job->fd, report);
		end = (struct segment_end){ .codec = codec,
					    .offset = report->written,
					    .nuls = part->nuls,
					    .is_uneven = part->is_uneven };
		if (is_compressible(part)) {
			end.nuls = 0;
			end.is_uneven = (span.end - span.offset) % NEWC_ALIGN != 0;
		}
	}
	if (r == 0)
		r = send_nuls(&writer, framing_tail(&end));
	report->size = report->written;
	return r;
}
