#include "plan/warnings.h"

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

struct oddity {
	const char *code, *text; /* the text goes behind the entry's name */
};

/* Zeroed if there is nothing to warn of. */
static struct oddity oddity_of(const struct entry *entry)
{
	if (entry->size > NEWC_PORTABLE_FILE_MAX)
		return (struct oddity){ "large-file",
					": is 2 GiB or larger, which Linux 6.1 cannot unpack" };
	if (entry->node->flags & NODE_REOWNED)
		return (struct oddity){ "set-id-owner", REOWNED_WARNING };
	if (entry->node->flags & NODE_CLAMPED)
		return (struct oddity){ "mtime-clamped",
					": its mtime is outside 1970 to 2106, and was clamped" };
	if (entry->node->flags & NODE_CAPABLE)
		return (struct oddity){ "capabilities-lost",
					" loses its file capabilities, which cpio cannot carry" };
	return (struct oddity){ 0 };
}

void warnings_update(struct warnings *warnings, const struct plan *plan, struct diagnostics *sink)
{
	struct warnings now = { .dropped = plan->tree->stack->diagnostics.dropped };
	AUTO(warnings) struct warnings common = { 0 };
	const struct diagnostics *kept = &plan->tree->stack->diagnostics;
	struct tally sources = { .before = warnings, .common = &common, .now = &now };
	struct tally entries = sources, notes = sources;
	char name[NEWC_NAMESIZE_MAX];

	if (plan->common)
		warnings_update(&common, plan->common, &(struct diagnostics){ 0 });
	array_each(diagnostic, &kept->kept)
		if (tally_add(diagnostic->severity == SEVERITY_NOTE ? &notes : &sources,
			      hash_string(diagnostic->message, 0),
			      diagnostic->severity == SEVERITY_NOTE))
			diagnostics_add(sink, diagnostic);
	if (sources.news > TOLD_MAX || kept->dropped > warnings->dropped)
		diagnose_warning(sink, "more-warnings", "",
				 "there are %zu warnings in all about the sources",
				 sources.count + kept->dropped);
	for (size_t i = 0; plan->has_odd_entry && i < plan->entries.count; i++) {
		const struct entry *entry = &plan->entries.items[i];
		struct oddity oddity = oddity_of(entry);
		uint64_t hash;

		if (!oddity.code)
			continue;
		hash = hash_string(entry_name(entry, name), hash_string(oddity.code, 0));
		if (tally_add(&entries, hash, entry->size > NEWC_PORTABLE_FILE_MAX))
			diagnose_warning(sink, oddity.code, name, "%s%s", name, oddity.text);
	}
	if (entries.news > TOLD_MAX)
		diagnose_warning(sink, "more-warnings", "",
				 "%zu entries in all are affected like this", entries.count);
	warnings_cleanup(warnings);
	*warnings = now;
}

void plan_warn(const struct plan *plan, struct diagnostics *sink)
{
	AUTO(warnings) struct warnings warnings = { 0 };

	warnings_update(&warnings, plan, sink);
}

void tree_warn(struct tree *tree, struct diagnostics *sink)
{
	plan_warn(&(struct plan){ .tree = tree }, sink);
}

void plan_warn_fully(const struct plan *plan, struct diagnostics *sink)
{
	char name[NEWC_NAMESIZE_MAX];

	diagnostics_add_all(sink, &plan->tree->stack->diagnostics);
	array_each(entry, &plan->entries) {
		struct oddity oddity = oddity_of(entry);

		if (oddity.code)
			diagnose_warning(sink, oddity.code, entry_name(entry, name), "%s%s", name,
					 oddity.text);
	}
}
