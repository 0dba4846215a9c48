// Writes the packets of a Perfetto trace, one at a time. Texts, frames and stacks are interned:
// each is written once, when it is first used, and referred to by id after that.
#pragma once

#include <stdio.h>

#include "base/array.h"
#include "export/stack_table.h"

#include "perfetto.pb-c.h"

enum interned_kind {
	INTERNED_FUNCTION_NAME,
	INTERNED_PATH_PART,
	INTERNED_SOURCE_PATH,
	INTERNED_ANNOTATION,
	INTERNED_KIND_COUNT,
};

struct perfetto_stream {
	FILE *out;
	const struct profile *profile;
	const struct stack_table *table;
	int64_t start_ns;
	ARRAY(uint8_t) buffer;
	struct text_pool *texts[INTERNED_KIND_COUNT];
	bool *has_mapping, *has_frame, *has_stack;
};

// Writes the first packet, which says what was sampled.
struct perfetto_stream perfetto_stream_begin(const struct profile *profile,
					     const struct stack_table *table, int64_t time_ns,
					     FILE *out);
void perfetto_stream_deinit(struct perfetto_stream *stream);

void perfetto_stream_write(struct perfetto_stream *stream, int64_t time_ns,
			   Perfetto__Packet *packet);

// Each returns the id by which later packets may refer to a text, or to a stack of the table.
uint64_t perfetto_stream_text(struct perfetto_stream *stream, enum interned_kind kind,
			      const char *bytes);
uint64_t perfetto_stream_stack(struct perfetto_stream *stream, uint32_t stack);

// A message with some of its fields set, which lives to the end of the block.
#define MESSAGE(type, descriptor_name, ...)                                                  \
	(&(Perfetto__##type){                                                                \
		.base = PROTOBUF_C_MESSAGE_INIT(&perfetto__##descriptor_name##__descriptor), \
		__VA_ARGS__ })
