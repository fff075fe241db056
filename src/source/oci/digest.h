/* Checking bytes against a digest such as sha256:9f86d0... The only user of libcrypto. */
#pragma once

#include "image/range.h"

struct digester;

/* Whether `digest` is sha256: or sha512: and so many hexadecimal digits, in lower case. */
bool digest_is_valid(const char *digest);

/* Borrows the digest, which is valid. */
int digester_new(const char *digest, struct digester **result, struct error *err);
void digester_free(struct digester *digester);
DEFINE_AUTO(digester, digester_free)

/* Has the form of a visitor of range_read(). A failure shows in digester_finish(). */
int digester_add(void *digester, const char *bytes, size_t size);
/* Fails if the bytes have another digest. The message does not say whose they are. */
int digester_finish(struct digester *digester, struct error *err);

/* All of those steps, for a range. */
int digest_check(struct range range, const char *digest, struct error *err);
