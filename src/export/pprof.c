// Profiles in pprof's format. A mapping stands for a whole file, laid at a made-up address, so that
// a location's address less its mapping's start is the frame's file offset.
#include "export/pprof.h"

#include <errno.h>

#include "analysis/recorded_verdict.h"
#include "base/clock.h"
#include "base/gzip.h"
#include "base/text.h"
#include "base/text_pool.h"
#include "export/export.h"
#include "export/messages.h"
#include "model/redactor.h"

#include "pprof.pb-c.h"

#define MAPPING_SIZE (1ULL << 32)

struct function_id {
	struct function_key {
		int64_t name, file;
	} key;
	uint64_t value;
};

struct builder {
	const struct profile *profile;
	Pprof__Profile message;
	struct pointer_array allocations;
	struct text_pool *strings; // in the order of the message's
	MAP(struct function_id) functions;
	MAP(PAIR(int64_t, uint64_t)) made_up_locations; // by name
	uint64_t *frame_locations, *object_mappings; // ids, by the profile's
};

static int64_t string_index(struct builder *builder, const char *bytes)
{
	size_t index = text_pool_number(&builder->strings, bytes);
	if (index == builder->message.n_strings) {
		// pprof prints these on terminals as they are.
		array_push(&builder->allocations, text_printable(bytes));
		MESSAGE_ADD(&builder->message, strings, array_last(&builder->allocations));
	}
	return (int64_t)index;
}

static Pprof__ValueType *value_type(struct builder *builder, const char *type, const char *unit)
{
	Pprof__ValueType *result = NEW_MESSAGE(builder, (Pprof__ValueType)PPROF__VALUE_TYPE__INIT);
	result->type = string_index(builder, type);
	result->unit = string_index(builder, unit);
	return result;
}

static uint64_t function_id(struct builder *builder, const struct profile_line *line)
{
	struct function_key key = { string_index(builder, line->function),
				    string_index(builder, line->file) };
	if (!map_get(&builder->functions, key)) {
		Pprof__Function *function =
			NEW_MESSAGE(builder, (Pprof__Function)PPROF__FUNCTION__INIT);
		MESSAGE_ADD(&builder->message, functions, function);
		function->id = builder->message.n_functions;
		function->name = key.name;
		function->file_name = key.file;
		map_set(&builder->functions, key, function->id);
	}
	return map_get(&builder->functions, key);
}

static uint64_t mapping_id(struct builder *builder, uint32_t object)
{
	if (!builder->object_mappings[object]) {
		Pprof__Mapping *mapping =
			NEW_MESSAGE(builder, (Pprof__Mapping)PPROF__MAPPING__INIT);
		MESSAGE_ADD(&builder->message, mappings, mapping);
		mapping->id = builder->object_mappings[object] = builder->message.n_mappings;
		mapping->start = mapping->id * MAPPING_SIZE;
		mapping->limit = mapping->start + MAPPING_SIZE;
		mapping->file_name =
			string_index(builder, builder->profile->objects.items[object].path);
		mapping->build_id =
			string_index(builder, builder->profile->objects.items[object].build_id);
		// Otherwise pprof would look for the file, and might find another.
		mapping->has_functions = mapping->has_file_names = true;
		mapping->has_line_numbers = mapping->has_inlined_frames = true;
	}
	return builder->object_mappings[object];
}

static Pprof__Location *add_location(struct builder *builder, const struct profile_line *lines,
				     size_t count)
{
	Pprof__Location *location = NEW_MESSAGE(builder, (Pprof__Location)PPROF__LOCATION__INIT);
	MESSAGE_ADD(&builder->message, locations, location);
	location->id = builder->message.n_locations;
	location->lines = messages_allocate(&builder->allocations, count, sizeof(Pprof__Line *));
	while (count--) {
		Pprof__Line *line = NEW_MESSAGE(builder, (Pprof__Line)PPROF__LINE__INIT);
		line->function_id = function_id(builder, &lines[count]);
		line->number = lines[count].number;
		location->lines[location->n_lines++] = line;
	}
	return location;
}

static uint64_t frame_location(struct builder *builder, uint32_t index)
{
	if (!builder->frame_locations[index]) {
		const struct profile_frame *frame = &builder->profile->frames.items[index];
		Pprof__Location *location =
			add_location(builder, frame->lines.items, frame->lines.count);
		location->mapping_id = mapping_id(builder, frame->object);
		location->address =
			location->mapping_id * MAPPING_SIZE + frame->file_offset % MAPPING_SIZE;
		builder->frame_locations[index] = location->id;
	}
	return builder->frame_locations[index];
}

// A frame that is only a name.
static uint64_t made_up_location(struct builder *builder, const char *name)
{
	int64_t key = string_index(builder, name);
	if (!map_get(&builder->made_up_locations, key)) {
		uint64_t id =
			add_location(builder,
				     &(struct profile_line){ .function = name, .file = "" }, 1)
				->id;
		map_set(&builder->made_up_locations, key, id);
	}
	return map_get(&builder->made_up_locations, key);
}

static void add_sample(struct builder *builder, const struct profile_entry *entry)
{
	const struct profile *profile = builder->profile;
	const struct profile_outcome *outcome = &profile->outcomes.items[entry->key.outcome];
	OWNED_ARRAY ARRAY(uint64_t) locations = { 0 };
	for (uint32_t stack = entry->key.stack; stack; stack = profile->stacks.items[stack].parent)
		array_push(&locations, frame_location(builder, profile->stacks.items[stack].frame));
	if (outcome->class == STACK_INCOMPLETE || !locations.count) {
		OWNED(free) char *mark = string_format(INCOMPLETE_MARK, outcome->name);
		array_push(&locations, made_up_location(builder, mark));
	}

	Pprof__Sample *sample = NEW_MESSAGE(builder, (Pprof__Sample)PPROF__SAMPLE__INIT);
	sample->n_location_ids = locations.count;
	sample->location_ids =
		messages_allocate(&builder->allocations, locations.count, sizeof(*locations.items));
	memcpy(sample->location_ids, locations.items, locations.count * sizeof(*locations.items));

	sample->values = messages_allocate(&builder->allocations, 2, sizeof(*sample->values));
	sample->values[sample->n_values++] = (int64_t)entry->samples;
	sample->values[sample->n_values++] = (int64_t)entry->weight;

	Pprof__Label *label = NEW_MESSAGE(builder, (Pprof__Label)PPROF__LABEL__INIT);
	label->key = string_index(builder, "program");
	label->text = string_index(builder, profile->strings.items[entry->key.program]);
	sample->labels = messages_allocate(&builder->allocations, 1, sizeof(Pprof__Label *));
	sample->labels[sample->n_labels++] = label;
	MESSAGE_ADD(&builder->message, samples, sample);
}

static void build(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	Pprof__Profile *message = &builder->message;
	string_index(builder, "");
	builder->frame_locations =
		messages_allocate(&builder->allocations, profile->frames.count, sizeof(uint64_t));
	builder->object_mappings =
		messages_allocate(&builder->allocations, profile->objects.count, sizeof(uint64_t));

	const struct metric *metric = &profile->metric;
	message->period_type = value_type(builder, metric->quantity, metric->unit);
	message->period = profile->samples || metric->source.frequency <= 0
				  ? (int64_t)(profile->weight / (profile->samples ?: 1))
				  : SECOND / metric->source.frequency;
	message->time_ns = profile->start_unix_ns;
	message->duration_ns = profile->duration_ns;
	MESSAGE_ADD(message, sample_types, value_type(builder, "samples", "count"));
	MESSAGE_ADD(message, sample_types, message->period_type);
	OWNED(free) char *title = redact_title(profile->title);
	MESSAGE_ADD(message, comments, string_index(builder, title));
}

#define REPEATED_FIELDS(X) \
	X(sample_types)    \
	X(samples)         \
	X(mappings)        \
	X(locations)       \
	X(functions)       \
	X(strings)         \
	X(comments)

static void builder_deinit(struct builder *builder)
{
#define X(field) free(builder->message.field);
	REPEATED_FIELDS(X)
#undef X
	messages_free(&builder->allocations);
	text_pool_destroy(builder->strings);
	map_free(&builder->functions);
	map_free(&builder->made_up_locations);
}

// `warning` becomes a comment, unless it is NULL.
static struct ember_error *encode(const struct profile *profile,
				  const struct profile_entry *entries, size_t count,
				  const char *warning, struct byte_array *ret)
{
	CLEANUP(builder_deinit)
	struct builder builder = { .profile = profile, .message = PPROF__PROFILE__INIT };
	build(&builder);
	if (warning)
		MESSAGE_ADD(&builder.message, comments, string_index(&builder, warning));
	for (size_t i = 0; i < count; i++)
		add_sample(&builder, &entries[i]);
	size_t size = pprof__profile__get_packed_size(&builder.message);
	if (size > INT32_MAX)
		return error_new(EFBIG,
				 "the profile is past the 2 GiB that pprof can read; narrow it");
	uint8_t *bytes = messages_allocate(&builder.allocations, size, 1);
	pprof__profile__pack(&builder.message, bytes);
	*ret = gzip(bytes, size);
	return NULL;
}

struct ember_error *pprof_encode(const struct profile *profile, const struct profile_entry *entries,
				 size_t count, struct byte_array *ret)
{
	return encode(profile, entries, count, NULL, ret);
}

struct ember_error *export_pprof(const struct export_input *input, FILE *out)
{
	OWNED_ARRAY struct byte_array bytes = { 0 };
	OWNED(free) char *warning = verdict_warning(input->reader);
	TRY(encode(input->profile, input->profile->entries.items, input->profile->entries.count,
		   warning, &bytes));
	fwrite(bytes.items, 1, bytes.count, out);
	return NULL;
}
