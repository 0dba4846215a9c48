// Hides secrets in command lines, so that a recording or a report can be shared.
//
//	--token=abc, API_KEY=abc, --password abc   the value of a name that suggests a secret
//	Authorization: abc, Bearer abc             the same, in a header
//	https://me:abc@host, -u me:abc             credentials
//	ghp_…, AKIA…, eyJ…                         tokens whose makers give them a prefix
//
// A redactor remembers the values that it has hidden by their names or in URLs, and from then on
// hides them wherever they stand. Each run of hidden bytes becomes "[redacted]".
#pragma once

#include "base/array.h"
#include "base/error.h"

struct redactor;

struct redactor *redactor_create(void);
void redactor_destroy(struct redactor *redactor);
DEFINE_OWNED(struct redactor *, redactor_destroy)

// Also hides whatever matches an extended regular expression.
struct ember_error *redactor_add_pattern(struct redactor *redactor, const char *pattern);

// The caller frees the results of these.

// One argument or environment variable, in which a value reaches to the end, spaces and all.
char *redact_argument(struct redactor *redactor, const char *argument);

// A line in a shell's syntax, in which a value is one word.
char *redact_line(struct redactor *redactor, const char *line);

// The same, with a redactor of its own.
char *redact_title(const char *line);

// A process's title, in which nothing shows where a value ends. All after the first secret is cut.
char *redact_unquoted(struct redactor *redactor, const char *line);

// A program's arguments. If `redactor` is NULL, they are only copied.
struct string_array redact_arguments(struct redactor *redactor, char *const *arguments,
				     size_t count);

// Every string in compact JSON, other than keys.
char *redact_json(struct redactor *redactor, const char *text);
