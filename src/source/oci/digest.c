#include "source/oci/digest.h"

#include "base/library.h"
#include "base/text.h"
#include <openssl/evp.h>

#define PREFIX_LENGTH (sizeof("sha256:") - 1)
#define HEXADECIMAL "0123456789abcdef"

struct digester {
	const char *digest;
	EVP_MD_CTX *context;
	bool has_failed;
	FUNCTION(EVP_MD_CTX_new);
	FUNCTION(EVP_MD_CTX_free);
	FUNCTION(EVP_sha256);
	FUNCTION(EVP_sha512);
	FUNCTION(EVP_DigestInit);
	FUNCTION(EVP_DigestUpdate);
	FUNCTION(EVP_DigestFinal);
};

static bool is_sha512(const char *digest)
{
	return text_starts_with(digest, "sha512:");
}

bool digest_is_valid(const char *digest)
{
	size_t digits = is_sha512(digest) ? 512 / 4 : 256 / 4;

	return (is_sha512(digest) || text_starts_with(digest, "sha256:")) &&
	       strspn(digest + PREFIX_LENGTH, HEXADECIMAL) == digits &&
	       digest[PREFIX_LENGTH + digits] == '\0';
}

int digester_new(const char *digest, struct digester **result, struct error *err)
{
	AUTO(digester) struct digester *made = calloc(1, sizeof(*made));
	int r;

	if (!made)
		return error_memory(err);
	r = LIBRARY_LOAD("libcrypto.so.3", err, SYMBOL(made, EVP_MD_CTX_new),
			 SYMBOL(made, EVP_MD_CTX_free), SYMBOL(made, EVP_sha256),
			 SYMBOL(made, EVP_sha512), SYMBOL(made, EVP_DigestInit),
			 SYMBOL(made, EVP_DigestUpdate), SYMBOL(made, EVP_DigestFinal));
	if (r < 0)
		return r;
	made->digest = digest;
	made->context = made->EVP_MD_CTX_new();
	if (!made->context ||
	    !made->EVP_DigestInit(made->context,
				  is_sha512(digest) ? made->EVP_sha512() : made->EVP_sha256()))
		return error_set(err, -ENOSYS, "libcrypto cannot compute %.6s", digest);
	*result = TAKE(made);
	return 0;
}

void digester_free(struct digester *digester)
{
	if (digester && digester->context)
		digester->EVP_MD_CTX_free(digester->context);
	free(digester);
}

int digester_add(void *context, const char *bytes, size_t size)
{
	struct digester *digester = context;

	digester->has_failed |= !digester->EVP_DigestUpdate(digester->context, bytes, size);
	return 0;
}

int digester_finish(struct digester *digester, struct error *err)
{
	const char *digits = digester->digest + PREFIX_LENGTH;
	unsigned char sum[EVP_MAX_MD_SIZE];
	unsigned size = 0;

	if (digester->has_failed || !digester->EVP_DigestFinal(digester->context, sum, &size))
		return error_set(err, -ENOSYS, "libcrypto cannot compute %.6s", digester->digest);
	for (unsigned i = 0; i < size; i++, digits += 2)
		if (digits[0] != HEXADECIMAL[sum[i] / 16] || digits[1] != HEXADECIMAL[sum[i] % 16])
			return error_set(err, -EBADMSG,
					 "is damaged, for it does not match its digest; save or "
					 "copy the image again");
	return 0;
}

int digest_check(struct range range, const char *digest, struct error *err)
{
	AUTO(digester) struct digester *digester = NULL;
	int r = digester_new(digest, &digester, err);

	if (r == 0)
		r = range_read(range, digester_add, digester, err);
	return r != 0 ? r : digester_finish(digester, err);
}
