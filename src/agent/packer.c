#include "agent/packer.h"

#include <errno.h>
#include <malloc.h>

#include "base/thread.h"
#include "recording/pack.h"

// While it catches up with a folder that was never packed, it rests this many times as long as it
// works.
#define REST_FACTOR 3
#define REST_AFTER_FAILURE (60 * SECOND)

struct packer {
	const struct agent_options *options;
	const struct user *user;
	struct archive *archive;
	pthread_t thread;
	uint64_t next; // the first interval that it has not dealt with

	pthread_mutex_t lock; // for the rest
	pthread_cond_t changed;
	bool has_news, is_stopping;
};

static bool is_stopping(struct packer *packer)
{
	LOCKED(&packer->lock);
	return packer->is_stopping;
}

// Packs as many of the files as can be read, up to the first that cannot.
static struct ember_error *pack_files(struct packer *packer, struct interval_file_array files)
{
	const char *folder = packer->options->folder;
	OWNED(interval_destroy) struct interval *interval = interval_create();
	OWNED(pack_writer_destroy) struct pack_writer *writer = pack_writer_create();
	struct interval_file pack = files.items[0];
	WITH_RIGHTS_OF(packer->user);
	array_each(file, files) {
		if (is_stopping(packer))
			return NULL;
		OWNED(free) char *path = interval_file_path(folder, *file);
		OWNED(ember_error_destroy)
		struct ember_error *error = interval_load(interval, path);
		if (error)
			break;
		pack_writer_add(writer, interval);
		pack.packed++;
	}
	if (pack.packed) {
		OWNED(free) char *path = interval_file_path(folder, pack);
		TRY(pack_writer_save(writer, interval, path));
		TRY(archive_add_pack(packer->archive, pack));
	}
	packer->next = interval_file_end(pack);
	return NULL;
}

// Returns false if it is time to stop.
static bool rest(struct packer *packer, int64_t duration_ns, bool needs_news)
{
	int64_t end_ns = monotonic_ns() + duration_ns;
	LOCKED(&packer->lock);
	while (!packer->is_stopping && wait_until(&packer->changed, &packer->lock, end_ns))
		;
	while (!packer->is_stopping && needs_news && !packer->has_news)
		pthread_cond_wait(&packer->changed, &packer->lock);
	packer->has_news = false;
	return !packer->is_stopping;
}

static void *run(void *context)
{
	struct packer *packer = context;
	bool is_failing = false, is_idle = false;
	for (int64_t rest_ns = 0; rest(packer, rest_ns, is_idle);) {
		OWNED_ARRAY
		struct interval_file_array files =
			archive_choose_pack(packer->archive, packer->next);
		rest_ns = 0;
		if ((is_idle = !files.count))
			continue;
		int64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		OWNED(ember_error_destroy) struct ember_error *error = pack_files(packer, files);
		malloc_trim(0);
		if (error && !is_failing)
			packer->options->say("cannot pack old intervals, and will try again: %s",
					     ember_error_message(error));
		is_failing = error;
		rest_ns = error ? REST_AFTER_FAILURE
				: REST_FACTOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
	}
	return NULL;
}

struct ember_error *packer_start(const struct agent_options *options, const struct user *user,
				 struct archive *archive, struct packer **ret)
{
	OWNED(free) struct packer *packer = NEW(struct packer);
	*packer = (struct packer){ .options = options,
				   .user = user,
				   .archive = archive,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .changed = PTHREAD_COND_INITIALIZER };
	if (!thread_start(&packer->thread, run, packer))
		return error_new(EAGAIN, "cannot start a thread");
	*ret = TAKE(packer);
	return NULL;
}

static void notify(struct packer *packer, bool *flag)
{
	LOCKED(&packer->lock);
	*flag = true;
	pthread_cond_signal(&packer->changed);
}

void packer_wake(struct packer *packer)
{
	if (packer)
		notify(packer, &packer->has_news);
}

void packer_destroy(struct packer *packer)
{
	if (!packer)
		return;
	notify(packer, &packer->is_stopping);
	pthread_join(packer->thread, NULL);
	free(packer);
}
