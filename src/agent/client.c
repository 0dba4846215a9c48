#include "agent/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "object/open.h"

#define CONNECT_SECONDS 10L
#define REQUEST_SECONDS 30L
#define RETRY_AFTER_LIMIT_SECONDS 3600
#define TOKEN_SIZE_LIMIT 16384
#define ANSWER_SIZE_KEPT 65536

DEFINE_OWNED(CURLU *, curl_url_cleanup)
DEFINE_OWNED(struct curl_slist *, curl_slist_free_all)
DEFINE_OWNED(struct client *, client_destroy)

struct client {
	const struct backend *backend;
	const struct agent_options *options;
	CURL *curl;
	bool (*is_cancelled)(void *context);
	void *context;
	char answer[ANSWER_SIZE_KEPT + 1];
	size_t answer_size;
};

static bool is_one_word(const char *text)
{
	for (const char *at = text; *at; at++)
		if (*at <= ' ' || *at > '~')
			return false;
	return *text;
}

// It is read for each request, since tokens are replaced. Gives NULL without a file.
static struct ember_error *read_token(const char *path, char **ret)
{
	if (!path)
		return NULL;
	OWNED(free) char *text = memory_zeroed(TOKEN_SIZE_LIMIT + 1, 1);
	CLEANUP(close_fd) int fd = open_regular(OWN_ROOT, path);
	ssize_t size = fd < 0 ? -1 : read(fd, text, TOKEN_SIZE_LIMIT);
	if (size < 0)
		return error_errno("cannot read the token in %s", path);
	bool is_text = strlen(text) == (size_t)size && size < TOKEN_SIZE_LIMIT;
	while (size && strchr(BLANKS, text[size - 1]))
		text[--size] = '\0';
	const char *token = text + strspn(text, "\xef\xbb\xbf" BLANKS);
	if (!is_text || !is_one_word(token))
		return error_new(EINVAL,
				 "%s must hold only the token: one word of ASCII, under 16 KiB",
				 path);
	*ret = string_copy(token);
	return NULL;
}

static size_t on_answer(char *bytes, size_t unit, size_t count, void *context)
{
	struct client *client = context;
	size_t room = ANSWER_SIZE_KEPT - client->answer_size,
	       size = unit * count < room ? unit * count : room;
	memcpy(client->answer + client->answer_size, bytes, size);
	client->answer[client->answer_size += size] = '\0';
	return unit * count;
}

static int on_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
		       curl_off_t sent)
{
	const struct client *client = context;
	(void)to_get, (void)got, (void)to_send, (void)sent;
	return client->is_cancelled(client->context);
}

static struct ember_error *set_url(struct client *client, const char *base)
{
	const struct backend *backend = client->backend;
	char *scheme = NULL, *path = NULL, *whole = NULL;
	OWNED(curl_url_cleanup) CURLU *url = curl_url();
	bool is_http = curl_url_set(url, CURLUPART_URL, base, 0) == CURLUE_OK &&
		       curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
		       (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0) &&
		       curl_url_get(url, CURLUPART_PATH, &path, 0) == CURLUE_OK;
	if (is_http) {
		// The user may have given the full URL, with the backend's path already in it.
		const char *end = strstr(path, backend->path) ?: path + strlen(path);
		while (end > path && end[-1] == '/')
			end--;
		OWNED(free)
		char *longer = string_format("%.*s%s", (int)(end - path), path, backend->path);
		curl_url_set(url, CURLUPART_PATH, longer, 0);
		curl_url_get(url, CURLUPART_URL, &whole, 0);
		curl_easy_setopt(client->curl, CURLOPT_URL, whole);
	}
	curl_free(scheme);
	curl_free(path);
	curl_free(whole);
	return is_http ? NULL
		       : error_new(EINVAL, "--%s needs a URL that begins with http:// or https://",
				   backend->name);
}

struct ember_error *client_create(const struct backend *backend, const char *base_url,
				  const struct agent_options *options,
				  bool (*is_cancelled)(void *context), void *context,
				  struct client **ret)
{
	OWNED(free) char *token = NULL;
	TRY(read_token(options->token_file, &token));
	if (options->tenant && !is_one_word(options->tenant))
		return error_new(EINVAL, "--tenant needs one word of ASCII");
	if (options->ca_file && faccessat(AT_FDCWD, options->ca_file, R_OK, AT_EACCESS) < 0)
		return error_errno("cannot read %s", options->ca_file);

	OWNED(client_destroy) struct client *client = NEW(struct client);
	*client = (struct client){ .backend = backend,
				   .options = options,
				   .curl = curl_easy_init(),
				   .is_cancelled = is_cancelled,
				   .context = context };
	CURL *curl = client->curl;
	if (!curl)
		return error_new(ENOMEM, "cannot start libcurl");
	TRY(set_url(client, base_url));
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "emberline/" EMBERLINE_VERSION);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, REQUEST_SECONDS);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_answer);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	if (options->ca_file)
		curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_file);
	*ret = TAKE(client);
	return NULL;
}

void client_destroy(struct client *client)
{
	if (client)
		curl_easy_cleanup(client->curl);
	free(client);
}

static struct curl_slist *make_headers(const struct client *client, const char *token)
{
	// Otherwise libcurl waits for "100 Continue" before it sends a large body.
	struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
	for (const char *const *header = client->backend->headers; *header; header++)
		headers = curl_slist_append(headers, *header);
	OWNED(free) char *bearer = token ? string_format("Authorization: Bearer %s", token) : NULL;
	OWNED(free)
	char *tenant = client->options->tenant
			       ? string_format("X-Scope-OrgID: %s", client->options->tenant)
			       : NULL;
	headers = bearer ? curl_slist_append(headers, bearer) : headers;
	return tenant ? curl_slist_append(headers, tenant) : headers;
}

static struct answer judge(struct client *client, bool may_quote)
{
	long status = 0;
	curl_off_t seconds = 0;
	curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &seconds);
	const struct backend *backend = client->backend;
	if (status / 100 == 2 && backend->refused_some &&
	    backend->refused_some((uint8_t *)client->answer, client->answer_size))
		return (struct answer){ ANSWER_REFUSED, 0, "it rejected some of the profiles" };

	// None of the servers answers with a page, but a proxy that wants a login does.
	const char *type = NULL;
	curl_easy_getinfo(client->curl, CURLINFO_CONTENT_TYPE, &type);
	if (status / 100 == 2 && type && strcasestr(type, "text/html"))
		return (struct answer){ ANSWER_NOT_NOW, 0, "it answered with a web page" };

	struct answer answer = { status / 100 == 2 ? ANSWER_TAKEN : backend->judge_failure(status),
				 clamp(seconds, 0, RETRY_AFTER_LIMIT_SECONDS) * SECOND, "" };
	snprintf(answer.reason, sizeof(answer.reason), "it answered %ld%s%.200s", status,
		 may_quote && *client->answer ? ": " : "", may_quote ? client->answer : "");
	return answer;
}

struct answer client_post(struct client *client, struct byte_array body)
{
	struct answer failure = { .kind = ANSWER_NOT_NOW };
	OWNED(free) char *token = NULL;
	OWNED(ember_error_destroy)
	struct ember_error *error = read_token(client->options->token_file, &token);
	if (error) {
		snprintf(failure.reason, sizeof(failure.reason), "%s", ember_error_message(error));
		return failure;
	}
	OWNED(curl_slist_free_all) struct curl_slist *headers = make_headers(client, token);
	client->answer[client->answer_size = 0] = '\0';
	curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, body.items);
	curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.count);
	CURLcode code = curl_easy_perform(client->curl);
	curl_easy_setopt(client->curl, CURLOPT_HTTPHEADER, NULL);
	// A server may repeat the token in its answer.
	if (code == CURLE_OK)
		return judge(client, !token);
	snprintf(failure.reason, sizeof(failure.reason), "%s",
		 code == CURLE_ABORTED_BY_CALLBACK ? "it had not answered when the agent stopped"
						   : curl_easy_strerror(code));
	return failure;
}
