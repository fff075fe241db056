#include "boot/transaction.h"

#include "boot/freeze.h"
#include "publish/durable.h"

int transaction_commit(struct transaction *transaction, struct publish *file, struct error *err)
{
	if (!file)
		return 0;
	assert(transaction->count < TRANSACTION_STEPS_MAX);
	transaction->steps[transaction->count++] = file;
	transaction->is_flushed = false;
	return publish_commit(file, err);
}

/*
 * On Btrfs, fsync() writes only a log. FAT has none, and there syncfs() would write the temporary
 * names that durable_contents() has kept empty.
 */
int transaction_flush(struct transaction *transaction, struct error *err)
{
	int r = 0;

	if (transaction->is_flushed)
		return 0;
	if (transaction->syncs && !filesystem_is_fat(transaction->folder) &&
	    syncfs(transaction->folder) < 0)
		return error_errno(err, "%s: its filesystem cannot be synced", transaction->label);
	if (transaction->freezes)
		r = freeze_and_thaw(transaction->label, transaction->warn, err);
	/* It may still be frozen, and undoing would then wait for ever. */
	if (r < 0) {
		transaction_keep(transaction);
		return r;
	}
	transaction->freezes = r > 0;
	transaction->is_flushed = true;
	return 0;
}

void transaction_keep(struct transaction *transaction)
{
	transaction->count = 0;
	transaction->is_final = true;
}

/* Without its flush, the next step could remove a file that GRUB's view of the entry names. */
bool transaction_undo(struct transaction *transaction)
{
	AUTO(error) struct error ignored = { 0 };

	while (transaction->count > 0) {
		if (!publish_take_back(transaction->steps[--transaction->count]))
			return false;
		transaction->is_flushed = false;
		if (transaction_flush(transaction, &ignored) < 0)
			return false;
	}
	return !transaction->is_final;
}
