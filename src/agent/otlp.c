// OpenTelemetry's profiles: a resource for each series, and one dictionary for the request.
#include "agent/backend.h"
#include "base/clock.h"
#include "base/gzip.h"
#include "base/text.h"
#include "base/text_pool.h"
#include "export/messages.h"

#include "otlp.pb-c.h"

enum table {
	MAPPINGS,
	LOCATIONS,
	FUNCTIONS,
	ATTRIBUTES,
	STACKS,
	TABLE_COUNT,
};

struct builder {
	const struct profile *profile;
	bool has_waits;
	Otlp__Request request;
	Otlp__Dictionary dictionary;
	struct pointer_array allocations;
	struct text_pool *strings;
	struct text_pool *entries[TABLE_COUNT]; // as digits; their order numbers them
	int32_t *frame_locations;
};

#define MESSAGE(builder, Type, TYPE) NEW_MESSAGE(builder, (Otlp__##Type)OTLP__##TYPE##__INIT)

// Gives a repeated field of a message just this item.
#define SET_ONLY(builder, message, field, item)                                            \
	((message)->n_##field = 1,                                                         \
	 (message)->field =                                                                \
		 messages_allocate(&(builder)->allocations, 1, sizeof(*(message)->field)), \
	 *(message)->field = (item))

static int32_t string_index(struct builder *builder, const char *bytes)
{
	size_t index = text_pool_number(&builder->strings, bytes);
	if (index == builder->dictionary.n_strings) {
		array_push(&builder->allocations, text_printable(bytes));
		MESSAGE_ADD(&builder->dictionary, strings, array_last(&builder->allocations));
	}
	return (int32_t)index;
}

// A table may hold no entry twice, and equal messages are packed into equal bytes.
static size_t entry_number(struct builder *builder, enum table table, void *message)
{
	size_t size = protobuf_c_message_get_packed_size(message);
	OWNED(free) uint8_t *packed = memory_zeroed(size + 1, 1);
	OWNED(free) char *digits = memory_zeroed(2 * size + 1, 1);
	protobuf_c_message_pack(message, packed);
	for (size_t i = 0; i < 2 * size; i++)
		digits[i] = (char)('a' + (packed[i / 2] >> i % 2 * 4 & 15));
	return text_pool_number(&builder->entries[table], digits);
}

// Gives the index of a message in a field of the dictionary, and adds it there if it is new.
#define ENTRY_INDEX(builder, table, field, message)                         \
	({                                                                  \
		__auto_type entry_ = (message);                             \
		size_t number_ = entry_number(builder, table, entry_);      \
		if (number_ == (builder)->dictionary.n_##field)             \
			MESSAGE_ADD(&(builder)->dictionary, field, entry_); \
		(int32_t) number_;                                          \
	})

static Otlp__Value *text_value(struct builder *builder, const char *text)
{
	Otlp__Value *value = MESSAGE(builder, Value, VALUE);
	value->text = (char *)text;
	return value;
}

static int32_t mapping_index(struct builder *builder, const struct profile_object *object)
{
	Otlp__Mapping *mapping = MESSAGE(builder, Mapping, MAPPING);
	mapping->file_name = string_index(builder, object->path);
	if (*object->build_id) {
		Otlp__Attribute *attribute = MESSAGE(builder, Attribute, ATTRIBUTE);
		attribute->key = string_index(builder, "process.executable.build_id.gnu");
		attribute->value = text_value(builder, object->build_id);
		SET_ONLY(builder, mapping, attributes,
			 ENTRY_INDEX(builder, ATTRIBUTES, attributes, attribute));
	}
	return ENTRY_INDEX(builder, MAPPINGS, mappings, mapping);
}

static int32_t location_index(struct builder *builder, const struct profile_frame *frame,
			      size_t line_count)
{
	Otlp__Location *location = MESSAGE(builder, Location, LOCATION);
	location->mapping = mapping_index(builder, &builder->profile->objects.items[frame->object]);
	location->address = frame->file_offset;
	location->lines =
		messages_allocate(&builder->allocations, line_count, sizeof(Otlp__Line *));
	while (line_count--) {
		Otlp__Function *function = MESSAGE(builder, Function, FUNCTION);
		Otlp__Line *line = location->lines[location->n_lines++] =
			MESSAGE(builder, Line, LINE);
		function->name = string_index(builder, frame->lines.items[line_count].function);
		function->file_name = string_index(builder, frame->lines.items[line_count].file);
		line->function = ENTRY_INDEX(builder, FUNCTIONS, functions, function);
		line->number = frame->lines.items[line_count].number;
	}
	return ENTRY_INDEX(builder, LOCATIONS, locations, location);
}

static int32_t stack_index(struct builder *builder, struct profile_key key)
{
	const struct profile *profile = builder->profile;
	OWNED_ARRAY ARRAY(int32_t) locations = { 0 };
	for (uint32_t stack = key.stack; stack; stack = profile->stacks.items[stack].parent) {
		const struct profile_frame *frame =
			&profile->frames.items[profile->stacks.items[stack].frame];
		int32_t *location = &builder->frame_locations[frame - profile->frames.items];
		*location = *location ?: location_index(builder, frame, frame->lines.count);
		array_push(&locations, *location);
	}
	if (profile->outcomes.items[key.outcome].class == STACK_INCOMPLETE || !locations.count) {
		OWNED(free)
		char *mark =
			string_format(INCOMPLETE_MARK, profile->outcomes.items[key.outcome].name);
		struct profile_frame frame = {
			.lines = { .items = &(struct profile_line){ mark, "", 0 }, .count = 1 }
		};
		int32_t location = location_index(builder, &frame, 1);
		array_push(&locations, location);
	}
	Otlp__Stack *stack = MESSAGE(builder, Stack, STACK);
	stack->n_locations = locations.count;
	stack->locations =
		messages_allocate(&builder->allocations, locations.count, sizeof(*locations.items));
	memcpy(stack->locations, locations.items, locations.count * sizeof(*locations.items));
	return ENTRY_INDEX(builder, STACKS, stacks, stack);
}

static Otlp__ValueType *value_type(struct builder *builder, const char *type, const char *unit)
{
	Otlp__ValueType *result = MESSAGE(builder, ValueType, VALUE_TYPE);
	result->type = string_index(builder, type);
	result->unit = string_index(builder, unit);
	return result;
}

static Otlp__Profile *make_profile(struct builder *builder, const struct series *series)
{
	Otlp__Profile *profile = MESSAGE(builder, Profile, PROFILE);
	// These are the types that OpenTelemetry's own profiler sends, by which servers know them.
	if (builder->has_waits) {
		profile->sample_type = value_type(builder, "off_cpu", "nanoseconds");
		profile->period_type = value_type(builder, "", "");
	} else {
		profile->sample_type = value_type(builder, "samples", "count");
		profile->period_type = value_type(builder, "cpu", "nanoseconds");
		profile->period =
			SECOND / clamp(builder->profile->metric.source.frequency, 1, SECOND);
	}
	profile->time_ns = (uint64_t)series->time_unix_ns;
	profile->duration_ns = (uint64_t)builder->profile->duration_ns;
	profile->samples = messages_allocate(&builder->allocations, series->entries.count,
					     sizeof(Otlp__Sample *));
	array_each(entry, series->entries) {
		Otlp__Sample *sample = profile->samples[profile->n_samples++] =
			MESSAGE(builder, Sample, SAMPLE);
		sample->stack = stack_index(builder, entry->key);
		SET_ONLY(builder, sample, values,
			 (int64_t)(builder->has_waits ? entry->weight : entry->samples));
	}
	return profile;
}

static const char *conventional_name(const char *name)
{
	static const char *const names[][2] = {
		{ "service_name", "service.name" },
		{ "host", "host.name" },
		{ "executable", "process.executable.name" },
		{ "command", "process.command_line" },
		{ "cgroup", "process.linux.cgroup" },
		{ "systemd_unit", "systemd.unit" },
		{ "container_id", "container.id" },
		{ "pod", "k8s.pod.name" },
		{ "pod_uid", "k8s.pod.uid" },
		{ "namespace", "k8s.namespace.name" },
		{ "container", "k8s.container.name" },
	};
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(name, names[i][0]) == 0)
			return names[i][1];
	return name;
}

static void add_series(struct builder *builder, const struct series *series)
{
	Otlp__ScopeProfiles *scoped = MESSAGE(builder, ScopeProfiles, SCOPE_PROFILES);
	scoped->scope = MESSAGE(builder, Scope, SCOPE);
	scoped->scope->name = "emberline";
	scoped->scope->version = EMBERLINE_VERSION;
	SET_ONLY(builder, scoped, profiles, make_profile(builder, series));

	Otlp__ResourceProfiles *profiles = MESSAGE(builder, ResourceProfiles, RESOURCE_PROFILES);
	Otlp__Resource *resource = profiles->resource = MESSAGE(builder, Resource, RESOURCE);
	SET_ONLY(builder, profiles, scopes, scoped);
	resource->attributes = messages_allocate(&builder->allocations, series->labels.count,
						 sizeof(Otlp__KeyValue *));
	array_each(label, series->labels) {
		Otlp__KeyValue *pair = resource->attributes[resource->n_attributes++] =
			MESSAGE(builder, KeyValue, KEY_VALUE);
		pair->key = (char *)conventional_name(label->name);
		pair->value = text_value(builder, label->value);
	}
	MESSAGE_ADD(&builder->request, resources, profiles);
}

#define TABLES(X)     \
	X(mappings)   \
	X(locations)  \
	X(functions)  \
	X(links)      \
	X(strings)    \
	X(attributes) \
	X(stacks)

static void builder_deinit(struct builder *builder)
{
#define X(table) free(builder->dictionary.table);
	TABLES(X)
#undef X
	free(builder->request.resources);
	messages_free(&builder->allocations);
	text_pool_destroy(builder->strings);
	for (size_t i = 0; i < COUNT_OF(builder->entries); i++)
		text_pool_destroy(builder->entries[i]);
}

static struct ember_error *encode(const struct request *request, struct byte_array *ret)
{
	const struct profile *profile = request->profile;
	CLEANUP(builder_deinit)
	struct builder builder = { .profile = profile,
				   .has_waits = request->has_waits,
				   .request = OTLP__REQUEST__INIT,
				   .dictionary = OTLP__DICTIONARY__INIT };
	Otlp__Dictionary *dictionary = builder.request.dictionary = &builder.dictionary;
	builder.frame_locations =
		messages_allocate(&builder.allocations, profile->frames.count, sizeof(int32_t));
	string_index(&builder, "");
	ENTRY_INDEX(&builder, MAPPINGS, mappings, MESSAGE(&builder, Mapping, MAPPING));
	ENTRY_INDEX(&builder, LOCATIONS, locations, MESSAGE(&builder, Location, LOCATION));
	ENTRY_INDEX(&builder, FUNCTIONS, functions, MESSAGE(&builder, Function, FUNCTION));
	ENTRY_INDEX(&builder, ATTRIBUTES, attributes, MESSAGE(&builder, Attribute, ATTRIBUTE));
	ENTRY_INDEX(&builder, STACKS, stacks, MESSAGE(&builder, Stack, STACK));
	MESSAGE_ADD(dictionary, links, MESSAGE(&builder, Link, LINK));
	array_each(series, request->series)
		add_series(&builder, series);

	uint8_t *bytes = messages_allocate(&builder.allocations,
					   otlp__request__get_packed_size(&builder.request), 1);
	*ret = gzip(bytes, otlp__request__pack(&builder.request, bytes));
	return NULL;
}

static bool refused_some(const uint8_t *answer, size_t size)
{
	Otlp__Response *response = otlp__response__unpack(NULL, size, answer);
	bool has_refused = response && response->partial_success &&
			   response->partial_success->rejected_profiles;
	otlp__response__free_unpacked(response, NULL);
	return has_refused;
}

// The specification forbids trying again after any other error. A redirection is no error, and may
// come from a proxy that wants a login.
static enum answer_kind judge_failure(long status)
{
	return status < 400 || status == 429 || status == 502 || status == 503 || status == 504
		       ? ANSWER_NOT_NOW
		       : ANSWER_REFUSED;
}

const struct backend otlp_backend = { .name = "otlp",
				      .path = "/v1development/profiles",
				      .headers = { "Content-Type: application/x-protobuf",
						   "Content-Encoding: gzip" },
				      .encode = encode,
				      .judge_failure = judge_failure,
				      .refused_some = refused_some };
