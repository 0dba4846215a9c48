#include "object/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/memory.h"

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
	struct debuginfod *client = get(handle);
	return !client->keep_going(client->context);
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
	client->set_user_data(client->handle, client);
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

int debuginfod_fetch(struct debuginfod *client, const char *build_id)
{
	if (!client || !build_id)
		return -1;
	CLEANUP(user_return_rights) struct borrowed_rights rights = { 0 };
	OWNED(ember_error_destroy)
	struct ember_error *error = user_borrow_rights(client->cache_owner, &rights);
	int fd = error ? -1
		       : client->find_debuginfo(client->handle, (const unsigned char *)build_id, 0,
						NULL);
	return fd < 0 ? -1 : fd;
}
