#include "analysis/threads/wait_causes.h"

void thread_table_add_waits(struct thread_table *table, const struct profile *waits)
{
	CLEANUP(site_finder_deinit) struct site_finder finder = { 0 };
	map_each(share, waits->thread_shares) {
		if (share->key.thread >= table->rows.count)
			continue;
		struct thread_row *thread = &table->rows.items[share->key.thread];
		struct profile_key key = waits->entries.items[share->key.entry].key;
		struct call_site site = site_of_stack(&finder, waits, key.stack);
		uint64_t length_ns = (uint64_t)microseconds_ns(share->value);
		thread->times.blocked_ns += length_ns;
		thread->times.waited_ns[site.kind] += length_ns;
		thread->held_ns += wait_kind_traits(site.kind)->holds_up ? length_ns : 0;
		if (waits->outcomes.items[key.outcome].class == STACK_COMPLETE)
			thread->task = thread->task ?: site.outermost;
	}
}
