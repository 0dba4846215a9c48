#include "base/error.h"

#include <errno.h>
#include <stdarg.h>

#include "base/memory.h"

struct ember_error {
	int code;
	char *message;
};

__attribute__((format(printf, 3, 0))) static struct ember_error *
compose(int code, const char *cause, const char *format, va_list arguments)
{
	OWNED(free) char *text = string_vformat(format, arguments);
	struct ember_error *error = NEW(struct ember_error);
	error->code = code;
	error->message = cause ? string_format("%s: %s", text, cause) : TAKE(text);
	return error;
}

struct ember_error *error_new(int code, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct ember_error *error = compose(code, NULL, format, arguments);
	va_end(arguments);
	return error;
}

struct ember_error *error_errno(const char *format, ...)
{
	int code = errno;
	va_list arguments;
	va_start(arguments, format);
	struct ember_error *error = compose(code, strerror(code), format, arguments);
	va_end(arguments);
	return error;
}

struct ember_error *error_wrap(struct ember_error *cause, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct ember_error *error = compose(cause->code, cause->message, format, arguments);
	va_end(arguments);
	ember_error_destroy(cause);
	return error;
}

const char *ember_error_message(const struct ember_error *error)
{
	return error->message;
}

int ember_error_code(const struct ember_error *error)
{
	return error->code;
}

void ember_error_destroy(struct ember_error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error);
}
