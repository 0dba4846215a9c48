// Prints the library's structures as JSON Lines, for the programs that test it.
#pragma once

#include <emberline.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define NUMBER(structure, member) show_number(#member, (int64_t)(structure)->member)
#define TEXT(structure, member) show_text(#member, (structure)->member)
#define TEXTS(structure, member) show_texts(#member, (structure)->member)

static inline void begin(const char *what)
{
	printf("{\"is\":\"%s\"", what);
}

static inline void end(void)
{
	puts("}");
}

static inline void show_number(const char *key, int64_t number)
{
	printf(",\"%s\":%" PRId64, key, number);
}

static inline void put_text(const char *text)
{
	putchar('"');
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
			printf("\\u%04x", *text);
		else
			putchar(*text);
	putchar('"');
}

// Leaves the key out for NULL, as the next does.
static inline void show_text(const char *key, const char *text)
{
	if (!text)
		return;
	printf(",\"%s\":", key);
	put_text(text);
}

static inline void show_texts(const char *key, const char *const *texts)
{
	if (!texts)
		return;
	printf(",\"%s\":[", key);
	for (size_t i = 0; texts[i]; i++) {
		fputs(i ? "," : "", stdout);
		put_text(texts[i]);
	}
	putchar(']');
}

static inline void show_stack(const struct ember_stack *stack)
{
	TEXT(stack, outcome);
	fputs(",\"frames\":[", stdout);
	for (size_t i = 0; i < stack->depth; i++) {
		const struct ember_frame *frame = stack->frames[i];
		printf("%s{\"address\":%" PRIu64, i ? "," : "", frame->address);
		TEXT(frame, function);
		NUMBER(frame, kind);
		NUMBER(frame, is_named);
		NUMBER(frame, is_return);
		NUMBER(frame, file_offset);
		TEXT(frame, path);
		TEXT(frame, build_id);
		TEXT(frame, source_file);
		NUMBER(frame, line);
		NUMBER(frame, is_inlined);
		putchar('}');
	}
	putchar(']');
}

// Returns whether there was an error.
static inline bool show_error(struct ember_error *error)
{
	if (!error)
		return false;
	begin("error");
	show_number("code", ember_error_code(error));
	show_text("message", ember_error_message(error));
	end();
	ember_error_destroy(error);
	return true;
}

static inline void check(struct ember_error *error)
{
	if (show_error(error))
		exit(1);
}
