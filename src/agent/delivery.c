#include "agent/delivery.h"

#include <errno.h>
#include <inttypes.h>
#include <zlib.h>

#include "agent/client.h"
#include "agent/state_file.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

#define FIRST_BACKOFF SECOND
#define BACKOFF_LIMIT (60 * SECOND)
// A request that the server fails on may be at fault itself, and must not hold up the rest for
// ever. This many tries take about four minutes.
#define SERVER_ERROR_LIMIT 10

enum {
	STATE_URL, // its checksum
	STATE_NEXT_INTERVAL,
	STATE_NEXT_REQUEST, // of that interval
	STATE_REFUSED_REQUESTS, // likewise
	STATE_DELIVERED,
	STATE_DROPPED,
	STATE_SERVER_ERRORS, // for the next request; the first release did not have it
	STATE_COUNT,
};

struct delivery {
	const struct backend *backend;
	const struct agent_options *options;
	const struct user *user;
	struct archive *archive;
	struct client *client;
	uint64_t dropped_earlier; // before this run
	int state_fd;
	pthread_t thread;
	bool is_running;
	int64_t backoff_ns; // 0 while all is well
	bool is_refusing;

	// For the fields below; only the thread writes them, except the deadline.
	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t state[STATE_COUNT], failed_requests;
	int64_t deadline_ns; // 0 until it is to stop
};

DEFINE_OWNED(struct delivery *, delivery_destroy)

static bool is_past_deadline(void *context)
{
	struct delivery *delivery = context;
	LOCKED(&delivery->lock);
	return delivery->deadline_ns && monotonic_ns() > delivery->deadline_ns;
}

static void add_to_state(struct delivery *delivery, unsigned which, uint64_t amount)
{
	LOCKED(&delivery->lock);
	uint64_t *state = delivery->state;
	state[which] += amount;
	if (which == STATE_DELIVERED || which == STATE_DROPPED) {
		state[STATE_NEXT_INTERVAL] += amount;
		state[STATE_NEXT_REQUEST] = state[STATE_REFUSED_REQUESTS] = 0;
	}
	if (amount && which != STATE_SERVER_ERRORS)
		state[STATE_SERVER_ERRORS] = 0;
	state[STATE_NEXT_REQUEST] += which == STATE_REFUSED_REQUESTS;
	state_file_write(delivery->state_fd, state, STATE_COUNT);
}

// Returns false if it is time to stop.
static bool back_off(struct delivery *delivery, const struct answer *answer)
{
	if (!delivery->backoff_ns)
		delivery->options->say("%s: cannot deliver, and will try again: %s",
				       delivery->backend->name, answer->reason);
	delivery->backoff_ns = clamp(2 * delivery->backoff_ns, FIRST_BACKOFF, BACKOFF_LIMIT);
	// Add jitter, so that a fleet of agents does not retry all at once.
	int64_t now = monotonic_ns(), allowed_ns = now + answer->retry_after_ns;
	int64_t until_ns = clamp(now + delivery->backoff_ns / 2 + now % (delivery->backoff_ns / 2),
				 allowed_ns, INT64_MAX);

	LOCKED(&delivery->lock);
	delivery->failed_requests++;
	// If the disk was full at the start, nothing yet tells the next agent what is waiting.
	state_file_write(delivery->state_fd, delivery->state, STATE_COUNT);
	bool was_last_try = delivery->deadline_ns && !answer->retry_after_ns;
	for (;;) {
		if (was_last_try || (delivery->deadline_ns && allowed_ns > delivery->deadline_ns))
			return false;
		if (!wait_until(&delivery->changed, &delivery->lock,
				delivery->deadline_ns ? allowed_ns : until_ns))
			return true;
	}
}

static void note_answer(struct delivery *delivery, const struct answer *answer)
{
	const char *name = delivery->backend->name;
	bool is_refused = answer->kind == ANSWER_REFUSED;
	if (is_refused && !delivery->is_refusing)
		delivery->options->say("%s: dropping what it refuses: %s", name, answer->reason);
	else if (!is_refused && (delivery->backoff_ns || delivery->is_refusing))
		delivery->options->say("%s: delivering again", name);
	delivery->is_refusing = is_refused;
	delivery->backoff_ns = 0;
	add_to_state(delivery, is_refused ? STATE_REFUSED_REQUESTS : STATE_NEXT_REQUEST, 1);
}

// Sends what is left of an interval. Gives an answer that is ANSWER_NOT_NOW if some is still left.
static struct ember_error *send_interval(struct delivery *delivery, struct interval_file file,
					 struct answer *ret)
{
	const uint64_t *state = delivery->state;
	CLEANUP(shipment_deinit) struct shipment shipment = { 0 };
	WITH_RIGHTS_OF(delivery->user);
	TRY(folder_open_interval(delivery->options->folder, file, state[STATE_NEXT_INTERVAL],
				 &shipment.reader));
	TRY(shipment_load(&shipment, delivery->options));
	while (state[STATE_NEXT_REQUEST] < shipment.requests.count) {
		OWNED_ARRAY struct byte_array body = { 0 };
		TRY(delivery->backend->encode(&shipment.requests.items[state[STATE_NEXT_REQUEST]],
					      &body));
		*ret = client_post(delivery->client, body);
		if (ret->kind == ANSWER_SERVER_ERROR) {
			add_to_state(delivery, STATE_SERVER_ERRORS, 1);
			ret->kind = state[STATE_SERVER_ERRORS] < SERVER_ERROR_LIMIT
					    ? ANSWER_NOT_NOW
					    : ANSWER_REFUSED;
		}
		if (ret->kind == ANSWER_NOT_NOW)
			return NULL;
		note_answer(delivery, ret);
	}
	add_to_state(delivery, state[STATE_REFUSED_REQUESTS] ? STATE_DROPPED : STATE_DELIVERED, 1);
	return NULL;
}

// Returns false if it is time to stop.
static bool await_interval(struct delivery *delivery)
{
	LOCKED(&delivery->lock);
	while (!delivery->deadline_ns &&
	       delivery->state[STATE_NEXT_INTERVAL] > archive_last_number(delivery->archive))
		pthread_cond_wait(&delivery->changed, &delivery->lock);
	return delivery->state[STATE_NEXT_INTERVAL] <= archive_last_number(delivery->archive);
}

static void *deliver(void *context)
{
	struct delivery *delivery = context;
	const char *name = delivery->backend->name;
	while (await_interval(delivery) && !is_past_deadline(delivery)) {
		uint64_t next = delivery->state[STATE_NEXT_INTERVAL];
		struct interval_file file = archive_find(delivery->archive, next);
		if (file.number > next) {
			uint64_t missing = file.number - next;
			delivery->options->say(
				"%s: dropping %" PRIu64
				" of its intervals, which are no longer in the folder",
				name, missing);
			add_to_state(delivery, STATE_DROPPED, missing);
			continue;
		}
		struct answer answer = { .kind = ANSWER_TAKEN };
		OWNED(ember_error_destroy)
		struct ember_error *error = send_interval(delivery, file, &answer);
		// It may have gone into a pack just then.
		if (error && !file.packed && archive_find(delivery->archive, next).packed)
			continue;
		if (error) {
			delivery->options->say("%s: dropping an interval: %s", name,
					       ember_error_message(error));
			add_to_state(delivery, STATE_DROPPED, 1);
		} else if (answer.kind == ANSWER_NOT_NOW && !back_off(delivery, &answer)) {
			break;
		}
	}
	return NULL;
}

// A backend gets nothing that was recorded for another server, or before it was first named.
static void find_place(struct delivery *delivery, const char *url)
{
	uint64_t *state = delivery->state, next = archive_last_number(delivery->archive) + 1;
	uint64_t checksum = crc32(0, (const Bytef *)url, (uInt)strlen(url));
	if ((!state_file_read(delivery->state_fd, state, STATE_COUNT) &&
	     !state_file_read(delivery->state_fd, state, STATE_SERVER_ERRORS)) ||
	    state[STATE_NEXT_INTERVAL] > next)
		state[STATE_NEXT_INTERVAL] = next;
	uint64_t left = state[STATE_URL] == checksum ? 0 : next - state[STATE_NEXT_INTERVAL];
	state[STATE_URL] = checksum;
	if (left)
		delivery->options->say("%s: its URL has changed, so %" PRIu64
				       " waiting intervals are dropped",
				       delivery->backend->name, left);
	add_to_state(delivery, left ? STATE_DROPPED : STATE_URL, left);
}

static struct ember_error *prepare(struct delivery *delivery, const char *url)
{
	WITH_RIGHTS_OF(delivery->user);
	TRY(client_create(delivery->backend, url, delivery->options, is_past_deadline, delivery,
			  &delivery->client));
	return state_file_open(delivery->options->folder, delivery->backend->name,
			       &delivery->state_fd);
}

struct ember_error *delivery_start(enum backend_kind kind, const struct agent_options *options,
				   const struct user *user, struct archive *archive,
				   struct delivery **ret)
{
	static const struct backend *const backends[] = {
#define X(constant, name) [constant] = &name##_backend,
		BACKENDS(X)
#undef X
	};
	OWNED(delivery_destroy) struct delivery *delivery = NEW(struct delivery);
	*delivery = (struct delivery){ .backend = backends[kind],
				       .options = options,
				       .user = user,
				       .archive = archive,
				       .state_fd = -1,
				       .lock = PTHREAD_MUTEX_INITIALIZER,
				       .changed = PTHREAD_COND_INITIALIZER };
	TRY(prepare(delivery, options->urls[kind]));
	find_place(delivery, options->urls[kind]);
	delivery->dropped_earlier = delivery_counts(delivery).dropped;
	delivery->is_running = thread_start(&delivery->thread, deliver, delivery);
	if (!delivery->is_running)
		return error_new(EAGAIN, "cannot start a thread");
	*ret = TAKE(delivery);
	return NULL;
}

void delivery_wake(struct delivery *delivery)
{
	LOCKED(&delivery->lock);
	pthread_cond_signal(&delivery->changed);
}

void delivery_wind_down(struct delivery *delivery, int64_t deadline_ns)
{
	LOCKED(&delivery->lock);
	delivery->deadline_ns = deadline_ns;
	pthread_cond_signal(&delivery->changed);
}

void delivery_join(struct delivery *delivery)
{
	if (delivery->is_running)
		pthread_join(delivery->thread, NULL);
	delivery->is_running = false;
}

void delivery_destroy(struct delivery *delivery)
{
	if (!delivery)
		return;
	delivery_wind_down(delivery, 1);
	delivery_join(delivery);
	client_destroy(delivery->client);
	close_fd(&delivery->state_fd);
	free(delivery);
}

struct delivery_counts delivery_counts(struct delivery *delivery)
{
	LOCKED(&delivery->lock);
	const uint64_t *state = delivery->state;
	// Intervals that the archive has removed while the backend was down already count as
	// dropped.
	uint64_t first = archive_find(delivery->archive, state[STATE_NEXT_INTERVAL]).number;
	first = first > state[STATE_NEXT_INTERVAL] ? first : state[STATE_NEXT_INTERVAL];
	uint64_t dropped = state[STATE_DROPPED] + first - state[STATE_NEXT_INTERVAL];
	return (struct delivery_counts){ delivery->backend->name,
					 state[STATE_DELIVERED],
					 dropped,
					 archive_last_number(delivery->archive) + 1 - first,
					 delivery->failed_requests,
					 dropped - delivery->dropped_earlier };
}
