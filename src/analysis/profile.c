#include "analysis/profile.h"

#include <errno.h>
#include <inttypes.h>

#include "analysis/call_weights.h"
#include "analysis/waker_stacks.h"
#include "base/memory.h"
#include "base/text_pool.h"

// A real stack has at most 1,024 user frames, 768 interpreted ones and 127 kernel frames, each with
// its inlined calls.
#define STACK_DEPTH_LIMIT 2048
#define INLINED_DEPTH_LIMIT 256

struct loader {
	struct profile *profile;
	const struct sample_filter *filter;
	ARRAY(uint16_t) stack_depths;
	ARRAY(int64_t) thread_processes;
	bool has_too_many_wakers;
	bool is_too_heavy;
};

static const char *column_text(struct profile *profile, const struct query_row *row, int column)
{
	return text_pool_add(&profile->texts, row_text(row, column));
}

// Ids count up from 1, so a row's must be the next index of its array.
#define IS_NEXT(row, array) ((size_t)row_number(row, 0) == array.count)
#define IS_INDEX(number, array) ((uint64_t)(number) < array.count)

static bool load_string(void *context, const struct query_row *row)
{
	struct profile *profile = context;
	if (!IS_NEXT(row, profile->strings))
		return false;
	array_push(&profile->strings, column_text(profile, row, 1));
	return true;
}

static bool load_object(void *context, const struct query_row *row)
{
	struct profile *profile = context;
	const char *kind = row_text(row, 1);
	struct profile_object object = {
		.kind = strcmp(kind, "kernel") == 0				       ? CODE_KERNEL
			: strcmp(kind, "jit") == 0 || strcmp(kind, "interpreted") == 0 ? CODE_JIT
										       : CODE_USER,
		.name = column_text(profile, row, 2),
		.path = column_text(profile, row, 3),
		.build_id = column_text(profile, row, 4),
		.problem = column_text(profile, row, 5),
	};
	if (!IS_NEXT(row, profile->objects))
		return false;
	array_push(&profile->objects, object);
	return true;
}

// A string that is missing is empty, as in the views.
static const char *column_string(struct profile *profile, const struct query_row *row, int column)
{
	int64_t id = row_number(row, column);
	return id && IS_INDEX(id, profile->strings) ? profile->strings.items[id]
						    : text_pool_add(&profile->texts, "");
}

// Frames are many and their lines few, so these get no room to spare.
static void add_line(struct profile_frame *frame, struct profile_line line)
{
	frame->lines.capacity = frame->lines.count + 1;
	frame->lines.items = memory_resize(frame->lines.items,
					   frame->lines.capacity * sizeof(struct profile_line));
	array_push(&frame->lines, line);
}

static bool load_frame(void *context, const struct query_row *row)
{
	struct profile *profile = context;
	int64_t object = row_number(row, 4);
	if (!IS_NEXT(row, profile->frames) || !object || !IS_INDEX(object, profile->objects))
		return false;
	struct profile_frame frame = { .object = (uint32_t)object,
				       .file_offset = (uint64_t)row_integer(row, 5) };
	add_line(&frame, (struct profile_line){ column_text(profile, row, 1),
						column_text(profile, row, 2), row_number(row, 3) });
	array_push(&profile->frames, frame);
	return true;
}

static bool load_inlined(void *context, const struct query_row *row)
{
	struct profile *profile = context;
	int64_t frame = row_number(row, 0);
	if (!frame || !IS_INDEX(frame, profile->frames) ||
	    profile->frames.items[frame].lines.count > INLINED_DEPTH_LIMIT)
		return false;
	add_line(&profile->frames.items[frame],
		 (struct profile_line){ column_string(profile, row, 1),
					column_string(profile, row, 2), row_number(row, 3) });
	return true;
}

static bool load_stack(void *context, const struct query_row *row)
{
	struct loader *loader = context;
	struct profile *profile = loader->profile;
	int64_t parent = row_number(row, 1), frame = row_number(row, 2);
	if (!IS_NEXT(row, profile->stacks) || !IS_INDEX(parent, profile->stacks) || !frame ||
	    !IS_INDEX(frame, profile->frames) ||
	    loader->stack_depths.items[parent] == STACK_DEPTH_LIMIT)
		return false;
	uint16_t depth = loader->stack_depths.items[parent] + 1;
	array_push(&loader->stack_depths, depth);
	array_push(&profile->stacks, (struct profile_stack){ (uint32_t)parent, (uint32_t)frame });
	return true;
}

static bool load_outcome(void *context, const struct query_row *row)
{
	struct profile *profile = context;
	struct profile_outcome outcome = { .name = column_text(profile, row, 1),
					   .advice = column_text(profile, row, 2),
					   .class = STACK_INCOMPLETE };
	if (strcmp(outcome.name, "complete") == 0)
		outcome.class = STACK_COMPLETE;
	else if (strcmp(outcome.name, "kernel_only") == 0)
		outcome.class = STACK_KERNEL_ONLY;
	if (!IS_NEXT(row, profile->outcomes))
		return false;
	array_push(&profile->outcomes, outcome);
	return true;
}

static bool load_thread(void *context, const struct query_row *row)
{
	struct loader *loader = context;
	if (!IS_NEXT(row, loader->thread_processes))
		return false;
	array_push(&loader->thread_processes, row_number(row, 1));
	return true;
}

static bool is_kept(const struct loader *loader, const struct query_row *row, const char *program)
{
	if (!loader->filter->keep)
		return true;
	int64_t thread = row_number(row, SAMPLE_THREAD);
	int64_t process = IS_INDEX(thread, loader->thread_processes)
				  ? loader->thread_processes.items[thread]
				  : 0;
	return loader->filter->keep(loader->filter->context, process, program,
				    row_number(row, SAMPLE_TIME));
}

bool profile_weigh(const struct profile *profile, const struct query_row *row, uint64_t *ret)
{
	bool is_integer =
		profile->metric.call_weight && row_type(row, SAMPLE_WEIGHT) == SQLITE_INTEGER;
	int64_t weight = row_number(row, SAMPLE_WEIGHT);
	*ret = (uint64_t)weight;
	if (!profile->metric.call_weight)
		return true;
	const __auto_type nested = map_find(&profile->nested_ns, row_number(row, CALL_COLUMN_ID));
	if (nested)
		*ret -= nested->value < *ret ? nested->value : *ret;
	return is_integer && weight >= 0 && weight < ROW_NUMBER_LIMIT &&
	       row_number(row, SAMPLE_OUTCOME);
}

char *profile_left_out(const struct profile *profile)
{
	const struct metric *metric = &profile->metric;
	if (!profile->left_out)
		return NULL;
	char *text = string_format("%" PRIu64 " %s left out, having no stack", profile->left_out,
				   profile->left_out == 1 ? "call is" : "calls are");
	if (metric->call_weight == CALL_WEIGHT_TIME)
		string_append(&text, " or no duration");
	else if (metric->call_weight == CALL_WEIGHT_ITEM)
		string_append(&text, " or no %s from 0 to 2^53", metric->item);
	return text;
}

static bool load_sample(void *context, const struct query_row *row)
{
	struct loader *loader = context;
	struct profile *profile = loader->profile;
	int64_t program = row_number(row, SAMPLE_PROGRAM), stack = row_number(row, SAMPLE_STACK),
		outcome = row_number(row, SAMPLE_OUTCOME);
	uint64_t weight;
	bool has_weight = profile_weigh(profile, row, &weight);
	if (!IS_INDEX(program, profile->strings) || (uint64_t)stack >= profile->recorded_stacks ||
	    (has_weight && !outcome) || !IS_INDEX(outcome, profile->outcomes))
		return false;
	if (!is_kept(loader, row, profile->strings.items[program]))
		return true;
	if (!has_weight) {
		profile->left_out++;
		return true;
	}

	struct profile_key key = { (uint32_t)program, (uint32_t)stack, (uint32_t)outcome };
	if (profile->metric.has_wakers) {
		struct waker_key waker;
		if (!waker_of_row(profile, row, &waker))
			return false;
		key.stack = waker_stack_add(profile, key.stack, waker);
		loader->has_too_many_wakers |= !key.stack;
	}
	struct profile_entry *entry = map_obtain(&profile->entries, key);
	entry->samples++;
	entry->weight += weight;
	if (loader->filter->by_thread) {
		struct thread_share_key share = { (uint32_t)row_number(row, SAMPLE_THREAD),
						  (uint32_t)(entry - profile->entries.items) };
		map_obtain(&profile->thread_shares, share)->value +=
			metric_measure(&profile->metric, 1, weight);
	}
	profile->outcomes.items[outcome].samples++;
	profile->samples++;
	profile->weight += weight;
	loader->is_too_heavy |= profile->metric.call_weight && profile->weight > INT64_MAX;
	profile->in_kernel += row_number(row, SAMPLE_IN_KERNEL) != 0;
	profile->recovered += row_number(row, SAMPLE_RECOVERED) != 0;
	return true;
}

// A busy thread is a main one, or has a hundredth of its process's CPU time and a millisecond. The
// kernel keeps 15 bytes of a name, and users know the whole of it.
char *thread_condition(const char *thread)
{
	char *sql = sqlite3_mprintf(
		"thread_id IN (SELECT t.id FROM threads t JOIN processes p ON p.id = process_id, (SELECT %Q AS wanted) "
		"WHERE t.name GLOB wanted OR t.name IN (wanted, substr(wanted, 1, 15)) "
		"OR ((tid = pid OR t.name = p.name OR instr(title, t.name) = 1) "
		"AND (title || ' ' GLOB replace(wanted, '[', '[[]') || ' *')) "
		"OR CAST(tid AS TEXT) = wanted OR (lower(wanted) IN ('main', 'busy') AND tid = pid) "
		"OR (lower(wanted) = 'busy' AND cpu_ns > max(1e6, (user_ns + system_ns) / 100)))",
		thread);
	char *copy = string_copy(thread && sql ? sql : "1");
	sqlite3_free(sql);
	return copy;
}

char *profile_query(const struct profile *profile, const struct sample_filter *filter)
{
	OWNED(free)
	char *rows = metric_query(&profile->metric, filter->from_ns, filter->to_ns ?: INT64_MAX);
	OWNED(free) char *condition = thread_condition(filter->thread);
	return string_format("%s AND %s", rows, condition);
}

static struct ember_error *load_rows(struct reader *reader, struct loader *loader)
{
	struct profile *profile = loader->profile;
	TRY(reader_each(reader, "SELECT id, text FROM string ORDER BY id", load_string, profile));
	TRY(reader_each(reader,
			"SELECT id, kind, name, path, build_id, problem FROM objects ORDER BY id",
			load_object, profile));
	TRY(reader_each(
		reader,
		"SELECT id, function, file, line, object_id, file_offset FROM frames ORDER BY id",
		load_frame, profile));
	TRY(reader_each(
		reader,
		"SELECT frame_id, function_id, file_id, line FROM inlined ORDER BY frame_id, depth",
		load_inlined, profile));
	TRY(reader_each(reader, "SELECT id, parent_id, frame_id FROM stacks ORDER BY id",
			load_stack, loader));
	TRY(reader_each(reader, "SELECT id, name, advice FROM outcome ORDER BY id", load_outcome,
			profile));
	if (loader->filter->keep)
		TRY(reader_each(reader, "SELECT id, process_id FROM thread ORDER BY id",
				load_thread, loader));
	OWNED(free) char *query = profile_query(profile, loader->filter);
	profile->recorded_stacks = profile->stacks.count;
	if (profile->metric.call_weight == CALL_WEIGHT_TIME)
		TRY(call_nesting_load(reader, profile));
	TRY(reader_each(reader, query, load_sample, loader));
	if (loader->is_too_heavy)
		return error_new(ERANGE,
				 "the sum of %s is over 2^63; choose an item that is an amount",
				 profile->metric.quantity);
	if (loader->has_too_many_wakers)
		return error_new(
			E2BIG,
			"the wakers' stacks have over %d frames in all; narrow them with --thread, --from or --to",
			WAKER_NODE_LIMIT);
	return NULL;
}

struct ember_error *profile_load(struct reader *reader, const struct sample_filter *filter,
				 struct profile **ret)
{
	OWNED(profile_destroy) struct profile *profile = NEW(struct profile);
	profile->start_unix_ns = reader_info_number(reader, "start_unix_ns");
	profile->duration_ns = reader_info_number(reader, "duration_ns");
	TRY(metric_choose(reader, filter->metric, &profile->metric));

	const char *scope = reader_info(reader, "scope"), *command = reader_info(reader, "command");
	OWNED(free)
	char *title =
		string_format("%s%s%s", scope ?: "", scope && command ? " -- " : "", command ?: "");
	profile->title = text_pool_add(&profile->texts, title);

	struct loader loader = { .profile = profile, .filter = filter };
	array_push(&profile->strings, "");
	array_push(&profile->objects, (struct profile_object){ CODE_USER, "", "", "", "" });
	array_push(&profile->frames, (struct profile_frame){});
	array_push(&profile->stacks, (struct profile_stack){});
	array_push(&profile->outcomes, (struct profile_outcome){ .name = "", .advice = "" });
	array_push(&loader.stack_depths, 0);
	array_push(&loader.thread_processes, 0);

	struct ember_error *error = load_rows(reader, &loader);
	array_free(&loader.stack_depths);
	array_free(&loader.thread_processes);
	TRY(error);
	*ret = TAKE(profile);
	return NULL;
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	array_each(frame, profile->frames)
		array_free(&frame->lines);
	array_free(&profile->strings);
	array_free(&profile->objects);
	array_free(&profile->frames);
	array_free(&profile->stacks);
	array_free(&profile->outcomes);
	map_free(&profile->entries);
	map_free(&profile->thread_shares);
	map_free(&profile->nested_ns);
	waker_stacks_destroy(profile->waker_stacks);
	text_pool_destroy(profile->texts);
	free(profile);
}

uint64_t profile_count(const struct profile *profile, unsigned class)
{
	uint64_t count = 0;
	array_each(outcome, profile->outcomes)
		if (outcome->class == class)
			count += outcome->samples;
	return count;
}
