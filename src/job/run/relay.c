/*
 * The host's end of the guest's serial ports; source/guest/run.sh is the other. Serial ports need
 * no module, and nearly every kernel has them.
 *
 *   port      from the guest                           to the guest
 *   console   the kernel's messages
 *   ttyS1     standard output, and then the marker     standard input, or a terminal's keys
 *   ttyS2     standard error, and then the marker      the size of each piece of input, or 0
 *   ttyS3     lines: ready, more, status N, lost, ended
 *
 * The marker is the byte 255 and a random token. It ends a stream even though a background process
 * may still hold the pipe. The run is over once both markers and the status have come, so no output
 * can stand for a status. Only a guest that dies loses any: what was still in its pipes.
 */
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/text.h"
#include "job/run/machine.h"

#define MARKER_START '\377'
#define MARKER_SIZE (1 + RANDOM_DIGITS)
/* The guest's terminal layer holds this much without being read. */
#define INPUT_PIECE (16 * KIB)
#define CONSOLE_KEPT (16 * KIB)
/* The panic that follows the end of process 1 says nothing, and would bury what that has said. */
#define INIT_ENDED "Kernel panic - not syncing: Attempted to kill init!"

struct stream_end {
	int fd;
	size_t matched; /* how much of the marker has come, and is held back */
};

struct relay {
	const int *ports;
	const struct run_request *run;
	const struct run_terminal *terminal;
	char marker[MARKER_SIZE + 1];
	int64_t deadline;
	struct stream_end output, errors;
	byte_array console, control;
	bool is_ready, wants_input;
	int status; /* -1 until it has come */
	struct error *err;
};

static void relay_cleanup(struct relay *relay)
{
	free(relay->console.items);
	free(relay->control.items);
}

/* Returns once one of them is ready, or fails at the deadline. */
static int wait_for(const struct relay *relay, struct pollfd *fds, size_t count)
{
	for (;;) {
		int64_t left = relay->deadline - clock_now(CLOCK_MONOTONIC);
		struct timespec timeout = clock_timespec(left);
		int r;

		if (left <= 0)
			return error_coded(relay->err, -ETIMEDOUT, CODE_TIMED_OUT,
					   "timed out after %" PRIu64 " s%s",
					   relay->run->timeout_seconds,
					   relay->is_ready ? "" : ", before the command began");
		r = ppoll(fds, count, &timeout, NULL);
		if (r > 0)
			return 0;
		if (r < 0 && errno != EINTR)
			return error_errno(relay->err, "cannot wait for the guest");
	}
}

/* A pipe that polls as writable takes PIPE_BUF bytes, so a stalled reader cannot stop the clock. */
static int put(const struct relay *relay, int fd, const char *bytes, size_t size)
{
	while (size > 0) {
		int r = wait_for(relay, &(struct pollfd){ .fd = fd, .events = POLLOUT }, 1);
		ssize_t written = r == 0 ? write(fd, bytes, MIN(size, PIPE_BUF)) : 0;

		if (r < 0)
			return r;
		if (written < 0 && errno != EINTR && errno != EAGAIN)
			return error_errno(relay->err, "standard %s: cannot write",
					   fd == STDOUT_FILENO ? "output" : "error");
		bytes += MAX(written, 0);
		size -= MAX(written, 0);
	}
	return 0;
}

/* Passes on what comes before the marker. Its first byte does not occur in it again. */
static int pass_on(struct relay *relay, struct stream_end *stream, const char *bytes, size_t size)
{
	const char *end = bytes + size;
	char plain[MARKER_SIZE + PIPE_BUF], *to = plain;

	for (; bytes < end && stream->matched < MARKER_SIZE; bytes++) {
		if (*bytes != relay->marker[stream->matched]) {
			to = mempcpy(to, relay->marker, stream->matched);
			stream->matched = 0;
		}
		if (*bytes == relay->marker[stream->matched])
			stream->matched++;
		else
			*to++ = *bytes;
	}
	return put(relay, stream->fd, plain, to - plain);
}

static int keep_console(struct relay *relay, const char *bytes, size_t size)
{
	byte_array *console = &relay->console;

	if (console->count > 2 * CONSOLE_KEPT) {
		memmove(console->items, console->items + console->count - CONSOLE_KEPT,
			CONSOLE_KEPT);
		console->count = CONSOLE_KEPT;
	}
	for (size_t i = 0; i < size; i++)
		if (bytes[i] != '\r' && bytes[i] != '\0' && array_push(console, bytes[i]) < 0)
			return error_memory(relay->err);
	return 0;
}

/* The last whole lines as a new string, or NULL. */
static char *console_tail(const byte_array *console)
{
	const char *start = console->items, *end = start + console->count, *panic;

	if (console->count == 0)
		return NULL;
	if (console->count >= CONSOLE_KEPT)
		start = memchr(end - CONSOLE_KEPT, '\n', CONSOLE_KEPT) ?: end - CONSOLE_KEPT;
	panic = memmem(start, end - start, INIT_ENDED, strlen(INIT_ENDED));
	if (panic)
		end = memchr(panic, '\n', end - panic) ?: end;
	return strndup(start, end - start);
}

static int obey(struct relay *relay, const char *line)
{
	uint64_t status;

	if (strcmp(line, "ready") == 0 && !relay->is_ready) {
		relay->is_ready = true;
		relay->wants_input = relay->terminal != NULL;
		if (relay->terminal)
			relay->terminal->make_raw();
	}
	relay->wants_input |= strcmp(line, "more") == 0;
	if (text_starts_with(line, "status ") &&
	    text_to_number(line + strlen("status "), 10, UINT8_MAX, &status))
		relay->status = (int)status;
	if (strcmp(line, "lost") == 0 || (strcmp(line, "ended") == 0 && relay->status < 0))
		return error_set(relay->err, -ESRCH,
				 "a process that passes on the command's input or output has died");
	return 0;
}

static int read_control(struct relay *relay, const char *bytes, size_t size)
{
	byte_array *line = &relay->control;
	int r = 0;

	for (size_t i = 0; r == 0 && i < size; i++) {
		if (bytes[i] == '\r' || (bytes[i] != '\n' && line->count > NAME_MAX))
			continue;
		if (array_push(line, bytes[i] == '\n' ? '\0' : bytes[i]) < 0)
			return error_memory(relay->err);
		if (bytes[i] == '\n') {
			line->count = 0;
			r = obey(relay, line->items);
		}
	}
	return r;
}

/* A port closes when QEMU ends, and is then no longer polled. */
static int read_port(struct relay *relay, enum port port, struct pollfd *polled)
{
	char bytes[PIPE_BUF];
	ssize_t size = TEMP_FAILURE_RETRY(read(polled->fd, bytes, sizeof(bytes)));

	if (size <= 0) {
		polled->fd = -1;
		return 0;
	}
	if (port == PORT_CONSOLE)
		return keep_console(relay, bytes, size);
	if (port == PORT_CONTROL)
		return read_control(relay, bytes, size);
	return pass_on(relay, port == PORT_OUTPUT ? &relay->output : &relay->errors, bytes, size);
}

/* A piece fits into the socket. Keys that do not fit are for a guest that has stopped reading. */
static void send_to_guest(const struct relay *relay, enum port port, const char *bytes, size_t size)
{
	send(relay->ports[port], bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static int read_input(struct relay *relay)
{
	char bytes[INPUT_PIECE], line[16];
	ssize_t size = read(STDIN_FILENO, bytes, sizeof(bytes));

	if (size < 0 && (errno == EINTR || errno == EAGAIN))
		return 0;
	/* There is no input if it is closed, or if it is a terminal and this a background job. */
	if (size < 0 && errno != EBADF && !(errno == EIO && isatty(STDIN_FILENO)))
		return error_errno(relay->err, "standard input: cannot read");
	size = MAX(size, 0);
	if (relay->terminal && (size == 0 || memchr(bytes, RUN_ESCAPE_KEY, size)))
		return error_set(relay->err, -ECANCELED, "the guest was stopped from the terminal");
	if (!relay->terminal) {
		send_to_guest(relay, PORT_ERRORS, line,
			      snprintf(line, sizeof(line), "%zd\n", size));
		relay->wants_input = false;
	}
	send_to_guest(relay, PORT_OUTPUT, bytes, size);
	return 0;
}

static bool is_over(const struct relay *relay)
{
	return relay->status >= 0 && relay->output.matched == MARKER_SIZE &&
	       relay->errors.matched == MARKER_SIZE;
}

static int serve(struct relay *relay)
{
	struct pollfd fds[PORT_COUNT + 1], *input = &fds[PORT_COUNT];
	int r = 0;

	for (int port = 0; port < PORT_COUNT; port++)
		fds[port] = (struct pollfd){ .fd = relay->ports[port], .events = POLLIN };
	while (r == 0 && !is_over(relay)) {
		bool has_port = false;

		for (int port = 0; port < PORT_COUNT; port++)
			has_port |= fds[port].fd >= 0;
		if (!has_port)
			return error_set(relay->err, -ESRCH,
					 "the guest ended before the command %s",
					 relay->is_ready ? "did, whose last output may be missing"
							 : "began");
		*input = (struct pollfd){ .fd = relay->wants_input ? STDIN_FILENO : -1,
					  .events = POLLIN };
		r = wait_for(relay, fds, COUNT_OF(fds));
		for (int port = 0; r == 0 && port < PORT_COUNT; port++)
			if (fds[port].revents)
				r = read_port(relay, port, &fds[port]);
		if (r == 0 && input->revents)
			r = read_input(relay);
	}
	return r;
}

int relay_run(const struct ports *ports, const char *token, const struct run_request *run,
	      const struct run_terminal *terminal, struct run_outcome *outcome, struct error *err)
{
	AUTO(relay)
	struct relay relay = { .ports = ports->fds,
			       .run = run,
			       .terminal = terminal,
			       .marker = { MARKER_START },
			       .deadline = INT64_MAX,
			       .output.fd = STDOUT_FILENO,
			       .errors.fd = STDERR_FILENO,
			       .status = -1,
			       .err = err };
	int r;

	memcpy(relay.marker + 1, token, RANDOM_DIGITS);
	if (run->timeout_seconds > 0)
		relay.deadline =
			clock_now(CLOCK_MONOTONIC) + (int64_t)run->timeout_seconds * SECOND;
	r = serve(&relay);
	outcome->status = relay.status;
	if (r < 0)
		outcome->console = console_tail(&relay.console);
	return r;
}
