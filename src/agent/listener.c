#include "agent/listener.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>

#include "base/clock.h"
#include "base/memory.h"

#define CONNECTION_LIMIT 32U
#define IDLE_SECONDS 30U
#define DEFAULT_PROFILE_SECONDS "30"
#define PROFILE_SECONDS_LIMIT 600

DEFINE_OWNED(struct addrinfo *, freeaddrinfo)
DEFINE_OWNED(struct listener *, listener_destroy)

struct listener {
	struct listener_source source;
	struct MHD_Daemon *daemon;
	char *url;
};

static unsigned answer_profile(const struct listener_source *source,
			       struct MHD_Connection *connection, FILE *out)
{
	char *end;
	const char *text =
		MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds");
	long seconds = strtol(text ?: DEFAULT_PROFILE_SECONDS, &end, 10);
	if (*end || seconds < 1 || seconds > PROFILE_SECONDS_LIMIT) {
		fprintf(out, "seconds must be a whole number from 1 to %d\n",
			PROFILE_SECONDS_LIMIT);
		return MHD_HTTP_BAD_REQUEST;
	}
	int socket =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	OWNED(ember_error_destroy)
	struct ember_error *error =
		source->write_profile(source->context, seconds * SECOND, socket, out);
	if (!error)
		return MHD_HTTP_OK;
	fprintf(out, "%s\n", ember_error_message(error));
	return ember_error_code(error) == EBUSY ? MHD_HTTP_TOO_MANY_REQUESTS
						: MHD_HTTP_SERVICE_UNAVAILABLE;
}

// Returns the status.
static unsigned answer(const struct listener_source *source, struct MHD_Connection *connection,
		       const char *path, FILE *out, const char **ret_type)
{
	if (strcmp(path, "/metrics") == 0) {
		*ret_type = "text/plain; version=0.0.4; charset=utf-8";
		source->write_metrics(source->context, out);
		return MHD_HTTP_OK;
	}
	if (strcmp(path, "/healthz") == 0) {
		bool is_healthy = source->is_healthy(source->context);
		fputs(is_healthy ? "ok\n" : "the capture is stuck\n", out);
		return is_healthy ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
	}
	if (strcmp(path, "/debug/pprof/profile") == 0) {
		unsigned status = answer_profile(source, connection, out);
		*ret_type = status == MHD_HTTP_OK ? "application/octet-stream" : *ret_type;
		return status;
	}
	fputs("there are /metrics, /healthz and /debug/pprof/profile?seconds=N\n", out);
	return MHD_HTTP_NOT_FOUND;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *upload, size_t *upload_size, void **state)
{
	(void)version, (void)upload, (void)upload_size, (void)state;
	const struct listener *listener = context;
	const char *type = "text/plain; charset=utf-8";
	char *body = NULL;
	size_t size;
	FILE *out = memory_stream(&body, &size);
	bool is_read = strcmp(method, MHD_HTTP_METHOD_GET) == 0 ||
		       strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
	unsigned status = is_read ? answer(&listener->source, connection, path, out, &type)
				  : MHD_HTTP_METHOD_NOT_ALLOWED;
	fclose(out);

	struct MHD_Response *response =
		MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	enum MHD_Result result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static struct ember_error *resolve(const char *address, struct addrinfo **ret)
{
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
	bool has_brackets = colon && *address == '[' && colon[-1] == ']';
	OWNED(free)
	char *host = string_format("%.*s", colon ? (int)(colon - address) - 2 * has_brackets : 0,
				   address + has_brackets);
	if (!*port || port[strspn(port, "0123456789")] || strtol(port, NULL, 10) > UINT16_MAX)
		return error_new(
			EINVAL,
			"--listen needs an address such as 127.0.0.1:9464 or :9464, not '%s'",
			address);
	int code = getaddrinfo(*host ? host : "127.0.0.1", port,
			       &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, ret);
	return code ? error_new(EINVAL, "cannot listen on %s: %s", address, gai_strerror(code))
		    : NULL;
}

struct ember_error *listener_start(const char *address, const struct listener_source *source,
				   struct listener **ret)
{
	OWNED(freeaddrinfo) struct addrinfo *place = NULL;
	TRY(resolve(address, &place));
	CLEANUP(close_fd)
	int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	char host[NI_MAXHOST], port[NI_MAXSERV];
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, place->ai_addr, place->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, place->ai_addr, &place->ai_addrlen) < 0 ||
	    getnameinfo(place->ai_addr, place->ai_addrlen, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return error_errno("cannot listen on %s", address);

	OWNED(listener_destroy) struct listener *listener = NEW(struct listener);
	listener->source = *source;
	listener->url = place->ai_family == AF_INET6 ? string_format("http://[%s]:%s", host, port)
						     : string_format("http://%s:%s", host, port);
	listener->daemon = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL,
		NULL, on_request, listener, MHD_OPTION_LISTEN_SOCKET, take_fd(&fd),
		MHD_OPTION_CONNECTION_LIMIT, CONNECTION_LIMIT, MHD_OPTION_CONNECTION_TIMEOUT,
		IDLE_SECONDS, MHD_OPTION_END);
	if (!listener->daemon)
		return error_errno("cannot serve on %s", address);
	*ret = TAKE(listener);
	return NULL;
}

void listener_destroy(struct listener *listener)
{
	if (!listener)
		return;
	if (listener->daemon)
		MHD_stop_daemon(listener->daemon);
	free(listener->url);
	free(listener);
}

const char *listener_url(const struct listener *listener)
{
	return listener->url;
}
