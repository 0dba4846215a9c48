#include "object/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/thread.h"

// libdebuginfod brings in libcurl and some thirty libraries more, which take longer to load than
// all the rest of emberline. So it is loaded only when there is a server to ask.
#define FUNCTIONS(X)      \
	X(begin)          \
	X(end)            \
	X(find_debuginfo) \
	X(set_progressfn) \
	X(set_user_data)

struct debuginfod {
#define X(name) __typeof__(debuginfod_##name) *name;
	FUNCTIONS(X)
#undef X
	debuginfod_client *handle;
	const struct user *cache_owner;
	bool (*keep_going)(void *context);
	void *context;
};

// Some versions of libdebuginfod make no call of ours until a server answers, which can take
// minutes. So each download has a thread, while the caller shows progress and may give up. If the
// thread does not notice that in time, it is left to end alone, and takes the handle with it.
struct download {
	struct debuginfod client;
	char *build_id;
	int fd;
	atomic_bool is_cancelled;
	atomic_bool is_left_to_one; // the thread or the caller has let go, and the other frees it
};

static void *load_library(void)
{
	return dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
}

static int on_progress(debuginfod_client *handle, long done, long total)
{
	(void)done;
	(void)total;
	__typeof__(debuginfod_get_user_data) *get =
		dlsym(load_library(), "debuginfod_get_user_data");
	struct download *download = get(handle);
	return download->is_cancelled;
}

// Under plain sudo the cache is root's. Under sudo -E it is the user's, and must stay so.
static bool is_own_cache(void)
{
	struct stat home;
	return !getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR) && !getenv("XDG_CACHE_HOME") &&
	       stat(getenv("HOME") ?: "/", &home) == 0 && home.st_uid == geteuid();
}

struct ember_error *debuginfod_create(const struct user *user, bool (*keep_going)(void *context),
				      void *context, struct debuginfod **ret)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
	*ret = NULL;
	if (!urls || !urls[strspn(urls, " \t\r\n")])
		return NULL;

	void *library = load_library();
	if (!library)
		return error_new(ENOENT,
				 "DEBUGINFOD_URLS is set, but libdebuginfod is not installed");

	OWNED(debuginfod_destroy) struct debuginfod *client = NEW(struct debuginfod);
#define X(name)                                                    \
	if (!(client->name = dlsym(library, "debuginfod_" #name))) \
		return error_new(ENOENT, "libdebuginfod is too old: it lacks debuginfod_" #name);
	FUNCTIONS(X)
#undef X
	client->handle = client->begin();
	if (!client->handle)
		return error_errno("cannot start libdebuginfod");

	client->cache_owner = is_own_cache() ? NULL : user;
	client->keep_going = keep_going;
	client->context = context;
	client->set_progressfn(client->handle, on_progress);
	*ret = TAKE(client);
	return NULL;
}

void debuginfod_destroy(struct debuginfod *client)
{
	if (client && client->handle)
		client->end(client->handle);
	free(client);
}

static void download_destroy(struct download *download)
{
	free(download->build_id);
	free(download);
}

static void *run_download(void *context)
{
	struct download *download = context;
	struct debuginfod *client = &download->client;
	client->set_user_data(client->handle, download);
	download->fd = client->find_debuginfo(client->handle,
					      (const unsigned char *)download->build_id, 0, NULL);
	if (atomic_exchange(&download->is_left_to_one, true)) {
		close_fd(&download->fd);
		client->end(client->handle);
		download_destroy(download);
	}
	return NULL;
}

// The thread keeps the rights that it was started with.
static bool start_download(struct download *download, pthread_t *ret)
{
	CLEANUP(user_return_rights) struct borrowed_rights rights = { 0 };
	OWNED(ember_error_destroy)
	struct ember_error *error = user_borrow_rights(download->client.cache_owner, &rights);
	return !error && thread_start(ret, run_download, download);
}

static bool ends_soon(pthread_t thread)
{
	int64_t time_ns = monotonic_ns() + 200 * MILLISECOND;
	struct timespec time = { time_ns / SECOND, time_ns % SECOND };
	return pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &time) == 0;
}

int debuginfod_fetch(struct debuginfod *client, const char *build_id)
{
	if (!client || !client->handle || !build_id)
		return -1;
	struct download *download = NEW(struct download);
	download->client = *client;
	download->build_id = string_copy(build_id);
	download->fd = -1;

	pthread_t thread;
	bool has_started = start_download(download, &thread);
	while (has_started && !ends_soon(thread)) {
		if (!download->is_cancelled) {
			download->is_cancelled = !client->keep_going(client->context);
		} else if (atomic_exchange(&download->is_left_to_one, true)) {
			pthread_join(thread, NULL);
			break;
		} else {
			pthread_detach(thread);
			client->handle = NULL;
			return -1;
		}
	}
	int fd = download->fd;
	download_destroy(download);
	return fd < 0 ? -1 : fd;
}
