#include "library/live_totals.h"

#include "base/clock.h"
#include "base/memory.h"
#include "capture/probes/total_table.h"
#include "library/worded_key.h"

// By this long after a generation has ended, no program is still adding to one of its entries.
#define GRACE_TIME SECOND

struct bucket_count {
	uint8_t bucket;
	uint64_t count;
};

struct tally {
	uint64_t count, sum, summed_count;
	ARRAY(struct bucket_count) buckets; // in order
};

struct row {
	struct worded_key key;
	const struct probe *probe;
	size_t entry_count; // in the kernel's table
	struct tally given; // as of the last time that the rows were visited
	struct tally fresh; // since then
};

// One of the kernel's entries, once its example has come.
struct known_entry {
	struct total_key key;
	struct row *row;
	uint64_t count, sum; // what the row has had of it
};

struct live_totals {
	struct skeleton *skeleton;
	const struct totals_request *request;
	bool as_text, is_finished;
	TEXT_MAP(PAIR(const char *, struct row *)) rows; // by the identity of the key
	MAP(struct known_entry) entries;
	uint32_t generation;
	int64_t renewed_ns; // when that began; 0 once the older entries are gone
	uint64_t counted, without_example, without_room; // calls
};

struct live_totals *live_totals_create(struct skeleton *skeleton, const struct probes *probes,
				       bool as_text)
{
	struct live_totals *totals = NEW(struct live_totals);
	totals->skeleton = skeleton;
	totals->request = probes->totals;
	totals->as_text = as_text;
	return totals;
}

static void row_destroy(struct row *row)
{
	worded_key_deinit(&row->key);
	array_free(&row->given.buckets);
	array_free(&row->fresh.buckets);
	free(row);
}

void live_totals_destroy(struct live_totals *totals)
{
	if (!totals)
		return;
	map_each(row, totals->rows)
		row_destroy(row->value);
	map_free(&totals->rows);
	map_free(&totals->entries);
	free(totals);
}

static void add_to_bucket(struct tally *tally, struct bucket_count added)
{
	size_t after = array_count_up_to(tally->buckets, bucket, added.bucket);
	if (after && tally->buckets.items[after - 1].bucket == added.bucket)
		tally->buckets.items[after - 1].count += added.count;
	else
		array_insert(&tally->buckets, after, added);
}

static void tally_clear(struct tally *tally)
{
	array_free(&tally->buckets);
	*tally = (struct tally){ 0 };
}

static void tally_move(struct tally *from, struct tally *to)
{
	to->count += from->count;
	to->sum += from->sum;
	to->summed_count += from->summed_count;
	array_each(bucket, from->buckets)
		add_to_bucket(to, *bucket);
	tally_clear(from);
}

static void add_to_row(struct live_totals *totals, struct row *row, const struct total_key *key,
		       uint64_t count, uint64_t sum)
{
	totals->counted += count;
	row->fresh.count += count;
	row->fresh.sum += sum;
	row->fresh.summed_count += key->has_addend ? count : 0;
	if (key->bucket != NO_BUCKET && count)
		add_to_bucket(&row->fresh, (struct bucket_count){ key->bucket, count });
}

static bool read_amount(const struct call *call, struct amount amount, uint64_t *ret)
{
	if (amount.fetch == FETCH_OF_DURATION && call->state == CALL_RETURNED) {
		*ret = (uint64_t)(call->end_ns - call->start_ns);
		return true;
	}
	size_t size;
	const uint64_t *value = amount.fetch < FETCH_LIMIT
					? values_bytes(&call->values, amount.fetch, &size)
					: NULL;
	*ret = value ? *value : 0;
	return value;
}

static void add_whole_call(struct live_totals *totals, struct row *row, const struct call *call)
{
	const struct plan *plan = &call->probe->plan;
	uint64_t addend, measure;
	struct total_key key = { .has_addend = read_amount(call, plan->addend, &addend),
				 .bucket = NO_BUCKET };
	if (read_amount(call, plan->measure, &measure))
		key.bucket = bucket_of(measure, plan->measure.is_signed);
	add_to_row(totals, row, &key, 1, addend);
}

void live_totals_take_call(struct live_totals *totals, const struct call *call,
			   const struct ember_call *named)
{
	// Several CPUs may each send an example for a new entry.
	bool is_example = call->label && call->label->is_counted;
	if (is_example && map_has(&totals->entries, call->label->key))
		return;

	CLEANUP(worded_key_deinit)
	struct worded_key key =
		worded_key_of(call, named, totals->request->key_parts, totals->as_text);
	struct row *row = map_get(&totals->rows, key.identity);
	if (!row && !is_example && totals->rows.count >= totals->request->key_limit) {
		totals->without_room++;
		return;
	}
	if (!row) {
		row = NEW(struct row);
		row->probe = call->probe;
		SWAP(row->key, key);
		worded_key_keep_stack(&row->key, named->stack);
		map_set(&totals->rows, row->key.identity, row);
	}
	if (!is_example)
		return add_whole_call(totals, row, call);
	map_put(&totals->entries, (struct known_entry){ .key = call->label->key, .row = row });
	row->entry_count++;
}

// Adds to the rows what the kernel has counted since the last time. Entries of generations before
// `oldest_kept` are then forgotten, and any whose example never came are counted as lost.
static void catch_up(struct live_totals *totals, uint64_t oldest_kept)
{
	OWNED_ARRAY struct total_entry_array entries =
		ARRAY_IF(!totals->is_finished, total_table_read(totals->skeleton));
	array_each(entry, entries) {
		struct known_entry *known = map_find(&totals->entries, entry->key);
		if (known) {
			add_to_row(totals, known->row, &entry->key,
				   entry->total.count - known->count,
				   entry->total.sum - known->sum);
			known->count = entry->total.count;
			known->sum = entry->total.sum;
		}
		if (entry->key.generation >= oldest_kept)
			continue;
		if (known)
			known->row->entry_count--;
		else
			totals->without_example += entry->total.count;
		map_remove(&totals->entries, entry->key);
		if (oldest_kept <= totals->generation)
			total_table_remove(totals->skeleton, &entry->key);
	}
}

void live_totals_finish(struct live_totals *totals)
{
	catch_up(totals, UINT64_MAX);
	totals->is_finished = true;
}

static void drop_unused_rows(struct live_totals *totals)
{
	for (size_t i = totals->rows.count; i-- > 0;) {
		struct row *row = totals->rows.items[i].value;
		if (row->entry_count || row->fresh.count)
			continue;
		map_remove(&totals->rows, row->key.identity);
		row_destroy(row);
	}
}

void live_totals_restart(struct live_totals *totals)
{
	map_each(row, totals->rows)
		tally_clear(&row->value->given);
	int64_t now = monotonic_ns();
	if (totals->renewed_ns && now - totals->renewed_ns >= GRACE_TIME) {
		catch_up(totals, totals->generation);
		totals->renewed_ns = 0;
	}
	// Until the old entries go, the keys that are still in use take room twice.
	if (!totals->renewed_ns && totals->entries.count > totals->request->key_limit / 4) {
		totals->generation = total_table_renew(totals->skeleton);
		totals->renewed_ns = now;
	}
	drop_unused_rows(totals);
}

static __int128 sum_of(const struct row *row)
{
	return row->probe->plan.addend.is_signed ? (__int128)(int64_t)row->given.sum
						 : row->given.sum;
}

static int largest_first(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
	return COMPARE(sum_of(b), sum_of(a)) ?: COMPARE(b->given.count, a->given.count) ?: strverscmp(a->key.identity, b->key.identity);
}

static double bucket_start(unsigned bucket)
{
	if (bucket == BUCKET_OF_ZERO)
		return 0;
	return bucket < BUCKET_OF_ZERO
		       ? -(double)(UINT64_C(1) << (BUCKET_OF_ZERO - 1 - bucket))
		       : (double)((unsigned __int128)1 << (bucket - BUCKET_OF_ZERO - 1));
}

static void visit_row(const struct row *row, ember_total_callback *visit, void *context)
{
	const struct tally *tally = &row->given;
	struct ember_bucket buckets[BUCKET_COUNT];
	const struct ember_bucket *pointers[BUCKET_COUNT];
	unsigned first = tally->buckets.count ? tally->buckets.items->bucket : 0;
	unsigned count = tally->buckets.count ? array_last(&tally->buckets).bucket + 1 - first : 0;
	for (unsigned i = 0; i < count; i++) {
		buckets[i] = (struct ember_bucket){ bucket_start(first + i),
						    bucket_start(first + i + 1), 0 };
		pointers[i] = &buckets[i];
	}
	array_each(each, tally->buckets)
		buckets[each->bucket - first].count = each->count;

	visit(context, &(struct ember_total){
			       .probe = row->probe->function->name,
			       .key = row->key.text,
			       .cut_keys = row->key.cut_keys,
			       .stack = row->key.stack.outcome ? &row->key.stack : NULL,
			       .count = tally->count,
			       .sum = (int64_t)tally->sum,
			       .summed_count = tally->summed_count,
			       .buckets = pointers,
			       .bucket_count = count,
			       .sum_is_unsigned = !row->probe->plan.addend.is_signed,
		       });
}

void live_totals_each(struct live_totals *totals, ember_total_callback *visit, void *context)
{
	catch_up(totals, 0);
	OWNED_ARRAY ARRAY(struct row *) rows = { 0 };
	map_each(each, totals->rows) {
		struct row *row = each->value;
		tally_move(&row->fresh, &row->given);
		if (row->given.count)
			array_push(&rows, row);
	}
	array_sort(&rows, largest_first);
	array_each(row, rows)
		visit_row(*row, visit, context);
}

void live_totals_count(struct live_totals *totals, struct cpu_counters *counters)
{
	catch_up(totals, 0);
	counters->value[COUNTER_CALLS] = totals->counted;
	counters->value[COUNTER_CALLS_LOST] += totals->without_example;
	counters->value[COUNTER_CALLS_WITHOUT_KEY] += totals->without_room;
}
