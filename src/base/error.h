/* An errno with a one-line message. Messages hold raw names; whoever prints one escapes it. */
#pragma once

#include <stddef.h>

#include "base/scope.h"

/* "A source is no longer what was scanned": the one failure that another attempt may cure. */
#define ECHANGED ESTALE
/* A program or a module lacks something that it needs. */
#define EUNMET ENOEXEC

struct error {
	int code;       /* a negative errno, or 0 */
	const char *id; /* the code of its diagnostic, or NULL to go by the errno */
	char *message;
};

void error_cleanup(struct error *err);
const char *error_message(const struct error *err);

/* Moves `from` into `to`, unless `to` holds an error already. */
void error_keep_first(struct error *to, struct error *from);

/* Moves `from` behind what `to` holds, for a report of several faults at once. */
void error_append(struct error *to, struct error *from);

void error_record(struct error *err, int code, bool with_cause, const char *format, ...)
	PRINTF(4, 5);
void error_add_context(struct error *err, const char *format, ...) PRINTF(2, 3);

#define ERROR_RETURNING_(err, result, with_cause, ...)                                             \
	({                                                                                         \
		int code_ = (result);                                                              \
		error_record(err, code_, with_cause, __VA_ARGS__);                                 \
		code_ < 0 ? code_ : -EIO;                                                          \
	})

/* Each of these records an error and evaluates to its negative errno. */
#define error_set(err, code, ...) ERROR_RETURNING_(err, code, false, __VA_ARGS__)
/* As error_set(), followed by ": " and the text of `code`. */
#define error_cause(err, code, ...) ERROR_RETURNING_(err, code, true, __VA_ARGS__)
#define error_errno(err, ...) error_cause(err, negative_errno(), __VA_ARGS__)
/* As error_set(), for a failure that has a diagnostic code of its own. */
#define error_coded(err, result, code_id, ...)                                                     \
	({                                                                                         \
		int coded_ = error_set(err, result, __VA_ARGS__);                                  \
		(err)->id = (code_id);                                                             \
		coded_;                                                                            \
	})
#define error_memory(err) error_set(err, -ENOMEM, "out of memory")
#define error_changed(err, path)                                                                   \
	error_set(err, -ECHANGED, "%s: changed while it was being read; try again", path)
/* Puts "CONTEXT: " before the message of a failed call that returned `code`. */
#define error_context(err, code, ...) (error_add_context(err, __VA_ARGS__), (code))
