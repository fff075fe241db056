#include "plan/warnings.h"

#include "base/table.h"

#define TOLD_MAX 5

/* One pass over the warnings of one kind. */
struct tally {
	const struct warnings *before, *common;
	struct warnings *now;
	size_t count, news;
};

void warnings_cleanup(struct warnings *warnings)
{
	table_cleanup(&warnings->known);
	table_cleanup(&warnings->told);
}

/*
 * Returns whether to spell a warning out: the first few are, and so are the first few new ones.
 * Without the memory to remember it, it is only told again.
 */
static bool tally_add(struct tally *tally, uint64_t hash, bool is_grave)
{
	bool is_new = !set_has(&tally->before->known, hash);
	bool was_told = set_has(&tally->before->told, hash);
	bool is_due;

	if (set_has(&tally->common->known, hash))
		return false;
	tally->count++;
	tally->news += is_new;
	is_due = is_grave || tally->count <= TOLD_MAX || (is_new && tally->news <= TOLD_MAX);
	set_add(&tally->now->known, hash);
	if (is_due || was_told)
		set_add(&tally->now->told, hash);
	return is_due && !was_told;
}

static void tell_remarks(struct tally tally, const struct plan *plan, warn_fn warn)
{
	array_each(remark, &plan->stack->remarks.texts)
		if (tally_add(&tally, hash_string(*remark, 0), false))
			warn("%s", *remark);
	if (tally.news > TOLD_MAX || plan->stack->remarks.dropped > tally.before->dropped)
		warn("there are %zu warnings in all about the sources",
		     tally.count + plan->stack->remarks.dropped);
}

static bool is_too_large(const struct entry *entry)
{
	return entry->size > NEWC_PORTABLE_FILE_MAX;
}

const char *entry_oddity(const struct entry *entry)
{
	if (is_too_large(entry))
		return ": is 2 GiB or larger, which Linux 6.1 cannot unpack";
	if (entry->node->flags & NODE_CLAMPED)
		return ": its mtime is outside 1970 to 2106, and was clamped";
	if (entry->node->flags & NODE_CAPABLE)
		return " loses its file capabilities, which cpio cannot carry";
	return NULL;
}

static void tell_entries(struct tally tally, const struct plan *plan, warn_fn warn)
{
	char name[NEWC_NAMESIZE_MAX];

	array_each(entry, &plan->entries) {
		const char *remark = entry_oddity(entry);
		uint64_t hash;

		if (!remark)
			continue;
		hash = hash_string(entry_name(entry, name), hash_string(remark, 0));
		if (tally_add(&tally, hash, is_too_large(entry)))
			warn("%s%s", name, remark);
	}
	if (tally.news > TOLD_MAX)
		warn("%zu entries in all are affected like this", tally.count);
}

PRINTF(1, 2) static void keep_quiet(const char *format, ...)
{
}

void warnings_update(struct warnings *warnings, const struct plan *plan, warn_fn warn)
{
	struct warnings now = { .dropped = plan->stack->remarks.dropped };
	AUTO(warnings) struct warnings common = { 0 };
	struct tally tally = { .before = warnings, .common = &common, .now = &now };

	if (plan->common)
		warnings_update(&common, plan->common, keep_quiet);
	tell_remarks(tally, plan, warn);
	if (plan->has_odd_entry)
		tell_entries(tally, plan, warn);
	warnings_cleanup(warnings);
	*warnings = now;
}

void plan_warn(const struct plan *plan, warn_fn warn)
{
	AUTO(warnings) struct warnings warnings = { 0 };

	warnings_update(&warnings, plan, warn);
}
