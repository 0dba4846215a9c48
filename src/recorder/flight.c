#include "recorder/flight.h"

#include <errno.h>

#include "base/clock.h"

#define DEFAULT_BUDGET (256 * MIB)
#define LEAST_BUDGET MIB

// A piece is a tenth of the stretch or of the budget, within these limits. A cut takes a few
// milliseconds, and each piece repeats the stacks of the one before.
#define PIECES 10
#define SHORTEST_PIECE (200 * MILLISECOND)
#define LONGEST_PIECE (10 * SECOND)
#define LARGEST_PIECE (16 * MIB)

struct flight {
	struct store *store;
	struct trigger *trigger;
	struct ember_capture_options options; // of its pointers, only the next two may be used
	struct pid_array pids;
	char *cgroup;
	int64_t keep_ns, piece_ns;
	uint64_t budget, piece_size;

	struct kept_piece_array pieces; // the oldest first
	uint64_t size, size_after; // of them all, and of those that follow the trigger's
	bool is_trigger_kept; // one of the pieces has it
	int64_t first_ns; // when the first piece of all began
	struct cpu_counters_array counted; // the capture's counters at the last cut
	struct cpu_counters_array totals; // of the pieces, and what dropped ones still have to say
};

struct ember_error *flight_create(const char *path, const struct user *user,
				  const struct ember_capture_options *options,
				  struct trigger *trigger, struct flight **ret)
{
	uint64_t budget = options->keep_size ?: DEFAULT_BUDGET;
	if (budget < LEAST_BUDGET)
		return error_new(EINVAL, "the memory for the kept stretch must be at least 1M");
	struct store *store;
	TRY(store_create(path, user, &store));

	struct flight *flight = *ret = NEW(struct flight);
	*flight = (struct flight){
		.store = store,
		.trigger = trigger,
		.options = *options,
		.cgroup = options->cgroup ? string_copy(options->cgroup) : NULL,
		.keep_ns = (int64_t)options->keep_last_ns,
		.piece_ns = clamp((int64_t)options->keep_last_ns / PIECES, SHORTEST_PIECE,
				  LONGEST_PIECE),
		.budget = budget,
		.piece_size = budget / PIECES < LARGEST_PIECE ? budget / PIECES : LARGEST_PIECE,
	};
	for (size_t i = 0; i < options->pid_count; i++)
		array_push(&flight->pids, options->pids[i]);
	flight->options.pids = flight->pids.items;
	flight->options.cgroup = flight->cgroup;
	return NULL;
}

void flight_destroy(struct flight *flight)
{
	if (!flight)
		return;
	array_each(piece, flight->pieces)
		kept_piece_deinit(piece);
	array_free(&flight->pieces);
	array_free(&flight->counted);
	array_free(&flight->totals);
	array_free(&flight->pids);
	free(flight->cgroup);
	store_destroy(flight->store);
	free(flight);
}

struct store *flight_store(const struct flight *flight)
{
	return flight->store;
}

static void add_to_totals(struct flight *flight, const struct kept_piece *piece, int sign)
{
	while (flight->totals.count < piece->counters.count)
		array_push(&flight->totals, (struct cpu_counters){});
	for (size_t cpu = 0; cpu < piece->counters.count; cpu++)
		for (size_t i = 0; i < COUNTER_COUNT; i++)
			flight->totals.items[cpu].value[i] +=
				(uint64_t)sign * piece->counters.items[cpu].value[i];
}

// Most losses go with their piece. These are lasting harm, or may be why no trigger came sooner.
static void carry_losses(struct flight *flight, const struct kept_piece *piece)
{
	uint64_t *totals = flight->totals.items[0].value;
	array_each(cpu, piece->counters) {
		totals[COUNTER_FILES_REWRITTEN] += cpu->value[COUNTER_FILES_REWRITTEN];
		totals[COUNTER_FILES_HELD_AT_UNMOUNT] += cpu->value[COUNTER_FILES_HELD_AT_UNMOUNT];
	}
	if (flight->trigger->specs.count)
		totals[COUNTER_TRIGGERS_UNSEEN] += counters_sum(piece->counters, "calls.lost");
	if (flight->trigger->exits.count)
		totals[COUNTER_TRIGGERS_UNSEEN] += counters_sum(piece->counters, "events.lost");
}

static void count_missing_time(struct flight *flight, unsigned counter, int64_t time_ns)
{
	flight->totals.items[0].value[counter] =
		time_ns > 0 ? (uint64_t)(time_ns / MILLISECOND) : 0;
}

// When the stretch that was asked for begins.
static int64_t wanted_from_ns(const struct flight *flight)
{
	int64_t end_ns = trigger_has_fired(flight->trigger) ? flight->trigger->time_ns
							    : array_last(&flight->pieces).end_ns;
	return clamp(end_ns - flight->keep_ns, flight->first_ns, INT64_MAX);
}

static void drop_old_pieces(struct flight *flight)
{
	int64_t from_ns = wanted_from_ns(flight);
	while (flight->pieces.count > 1) {
		struct kept_piece *oldest = &flight->pieces.items[0];
		if (oldest->has_trigger ||
		    (oldest->end_ns > from_ns && flight->size <= flight->budget))
			break;
		add_to_totals(flight, oldest, -1);
		carry_losses(flight, oldest);
		flight->size -= oldest->size;
		kept_piece_deinit(oldest);
		array_remove(&flight->pieces, 0);
	}
	count_missing_time(flight, COUNTER_STRETCH_LOST,
			   flight->pieces.items[0].start_ns - from_ns);
}

static struct ember_error *end_piece(struct flight *flight, struct capture *capture,
				     struct writer *writer, int64_t end_ns)
{
	writer_name_frames(writer);
	CLEANUP(kept_piece_deinit)
	struct kept_piece piece = {
		.start_ns = writer_origin_ns(writer),
		.end_ns = end_ns,
		.counters = counters_take_since(capture_counters(capture), &flight->counted),
		.has_trigger = trigger_has_fired(flight->trigger) && !flight->is_trigger_kept,
	};
	TRY(writer_cut_piece(writer, &piece));
	flight->first_ns = flight->first_ns ?: piece.start_ns;
	flight->size_after += flight->is_trigger_kept ? piece.size : 0;
	flight->is_trigger_kept |= piece.has_trigger;
	flight->size += piece.size;
	add_to_totals(flight, &piece, 1);
	array_push(&flight->pieces, piece);
	piece = (struct kept_piece){ 0 };
	drop_old_pieces(flight);
	return NULL;
}

struct ember_error *flight_advance(struct flight *flight, struct capture *capture,
				   struct writer *writer)
{
	if (monotonic_ns() - writer_origin_ns(writer) < flight->piece_ns &&
	    store_size(writer_store(writer)) < flight->piece_size)
		return NULL;
	int64_t end_ns = capture_cut(capture);
	struct ember_error *error = end_piece(flight, capture, writer, end_ns);
	writer_begin(writer, &flight->options, capture_sources(capture), capture_probes(capture),
		     end_ns);
	return error;
}

bool flight_is_full(const struct flight *flight)
{
	// What led up to the trigger has the right to half of the budget.
	return flight->size_after > flight->budget / 2 &&
	       flight->size + flight->piece_size > flight->budget;
}

struct ember_error *flight_stop(struct flight *flight, struct capture *capture,
				struct writer *writer, int64_t end_ns)
{
	if (flight_is_full(flight))
		count_missing_time(flight, COUNTER_AFTER_LOST,
				   flight->trigger->time_ns + (int64_t)flight->options.after_ns -
					   end_ns);
	return end_piece(flight, capture, writer, end_ns);
}

struct cpu_counters_array flight_counters(const struct flight *flight)
{
	return flight->totals;
}

struct ember_error *flight_write(struct flight *flight, const char *command,
				 ember_progress_callback *progress, void *context)
{
	struct store *store = flight->store;
	int64_t start_ns = flight->pieces.items[0].start_ns,
		end_ns = array_last(&flight->pieces).end_ns;
	CLEANUP(piece_objects_free) struct piece_object_array objects = { 0 };
	TRY(pieces_merge(flight->pieces, store, &flight->trigger->rows, &objects));

	writer_store_counters(store, flight->totals);
	trigger_write(flight->trigger, store, start_ns, end_ns);
	if (command)
		store_setting(store, "command", TEXT(command));
	store_setting(store, "keep_last_ns", INTEGER(flight->keep_ns));
	store_setting(store, "dropped_ns", INTEGER(start_ns - flight->first_ns));
	store_setting(store, "finished", INTEGER(false));
	TRY(store_commit(store));

	if (!flight->options.no_symbols)
		pieces_write_details(store, objects, progress, context);
	store_setting(store, "finished", INTEGER(true));
	return store_close(store);
}
