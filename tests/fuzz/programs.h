// What several targets do with a program's file.
#pragma once

#include "fuzz.h"
#include "probe/probes.h"
#include "probe/values.h"
#include "symbols/source_lines.h"

#define QUERY_COUNT 24

// Asks for the source lines of places all over its code.
static inline void read_lines(struct object *object)
{
	OWNED(source_lines_close) struct source_lines *lines = NULL;
	ember_error_destroy(source_lines_open(object, NULL, NULL, &lines));
	if (!lines || !object->segments.count)
		return;
	const struct segment *code = &object->segments.items[0];
	OWNED_ARRAY struct source_query_array queries = { 0 };
	for (uint64_t i = 0; i < QUERY_COUNT; i++)
		array_push(&queries,
			   (struct source_query){ .address = code->address +
							     code->size * i / QUERY_COUNT });
	source_lines_answer(lines, queries);
	array_each(query, queries) {
		array_each(line, query->lines) {
			check_text(line->function);
			check_text(line->file);
		}
		array_free(&query->lines);
	}
}

// Words a call in which each item has as many bytes as its type asks for.
static inline void show_call(const struct probe *probe)
{
	struct call_values values = { 0 };
	array_each(item, probe->items) {
		if (item->fetch == NO_FETCH || values.fetched[item->fetch])
			continue;
		uint64_t size = item->form == SHOWN_BYTES ? item->type->size : sizeof(uint64_t);
		assert(size <= CALL_DATA_LIMIT);
		struct fetched *fetched = memory_zeroed(sizeof(*fetched) + size, 1);
		fetched->size = (uint16_t)size;
		memset(fetched + 1, 0xc1, size);
		values.fetched[item->fetch] = fetched;
	}
	OWNED(free) char *text = NULL;
	size_t length;
	FILE *out = memory_stream(&text, &length);
	values_write_text(probe, &values, out);
	values_write_json(probe, &values, out);
	fclose(out);
	for (size_t i = 0; i < COUNT_OF(values.fetched); i++)
		free((void *)values.fetched[i]);
}

// Does all that `trace` does with a spec, short of attaching it.
static inline void plan_probes(const char *spec)
{
	struct ember_capture_options options = { .probes = &spec, .probe_count = 1 };
	OWNED(probes_destroy) struct probes *probes = NULL;
	ember_error_destroy(probes_create(&options, false, &probes));
	if (!probes)
		return;
	array_each(probe, probes->all) {
		free(function_signature((*probe)->function));
		show_call(*probe);
	}
}
