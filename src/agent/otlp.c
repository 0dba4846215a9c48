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
	Otlp__Request request; // its repeated fields are arrays, and so are the dictionary's
	Otlp__Dictionary dictionary;
	void **allocations; // array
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
	if (index == arrlenu(builder->dictionary.strings)) {
		arrput(builder->allocations, text_printable(bytes));
		arrput(builder->dictionary.strings, arrlast(builder->allocations));
	}
	return (int32_t)index;
}

// A table may hold no entry twice, and equal messages are packed into equal bytes.
static int32_t entry_index(struct builder *builder, enum table table, void *entries, void *message)
{
	size_t size = protobuf_c_message_get_packed_size(message);
	OWNED(free) uint8_t *packed = memory_zeroed(size + 1, 1);
	OWNED(free) char *digits = memory_zeroed(2 * size + 1, 1);
	protobuf_c_message_pack(message, packed);
	for (size_t i = 0; i < 2 * size; i++)
		digits[i] = (char)('a' + (packed[i / 2] >> i % 2 * 4 & 15));
	void ***array = entries;
	size_t index = text_pool_number(&builder->entries[table], digits);
	if (index == arrlenu(*array))
		arrput(*array, message);
	return (int32_t)index;
}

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
			 entry_index(builder, ATTRIBUTES, &builder->dictionary.attributes,
				     attribute));
	}
	return entry_index(builder, MAPPINGS, &builder->dictionary.mappings, mapping);
}

static int32_t location_index(struct builder *builder, const struct profile_frame *frame,
			      size_t line_count)
{
	Otlp__Location *location = MESSAGE(builder, Location, LOCATION);
	location->mapping = mapping_index(builder, &builder->profile->objects[frame->object]);
	location->address = frame->file_offset;
	location->lines =
		messages_allocate(&builder->allocations, line_count, sizeof(Otlp__Line *));
	while (line_count--) {
		Otlp__Function *function = MESSAGE(builder, Function, FUNCTION);
		Otlp__Line *line = location->lines[location->n_lines++] =
			MESSAGE(builder, Line, LINE);
		function->name = string_index(builder, frame->lines[line_count].function);
		function->file_name = string_index(builder, frame->lines[line_count].file);
		line->function =
			entry_index(builder, FUNCTIONS, &builder->dictionary.functions, function);
		line->number = frame->lines[line_count].number;
	}
	return entry_index(builder, LOCATIONS, &builder->dictionary.locations, location);
}

static int32_t stack_index(struct builder *builder, struct profile_key key)
{
	const struct profile *profile = builder->profile;
	OWNED_ARRAY int32_t *locations = NULL;
	for (uint32_t stack = key.stack; stack; stack = profile->stacks[stack].parent) {
		const struct profile_frame *frame = &profile->frames[profile->stacks[stack].frame];
		int32_t *location = &builder->frame_locations[frame - profile->frames];
		*location = *location ?: location_index(builder, frame, arrlenu(frame->lines));
		arrput(locations, *location);
	}
	if (profile->outcomes[key.outcome].class == STACK_INCOMPLETE || !locations) {
		OWNED(free)
		char *mark = string_format(INCOMPLETE_MARK, profile->outcomes[key.outcome].name);
		struct profile_frame frame = { .lines = &(struct profile_line){ mark, "", 0 } };
		int32_t location = location_index(builder, &frame, 1);
		arrput(locations, location);
	}
	Otlp__Stack *stack = MESSAGE(builder, Stack, STACK);
	stack->n_locations = arrlenu(locations);
	stack->locations =
		messages_allocate(&builder->allocations, arrlenu(locations), sizeof(*locations));
	memcpy(stack->locations, locations, arrlenu(locations) * sizeof(*locations));
	return entry_index(builder, STACKS, &builder->dictionary.stacks, stack);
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
	profile->sample_type = value_type(builder, "samples", "count");
	profile->period_type = value_type(builder, "cpu", "nanoseconds");
	profile->period = SECOND / clamp(builder->profile->metric.source.frequency, 1, SECOND);
	profile->time_ns = (uint64_t)builder->profile->start_unix_ns;
	profile->duration_ns = (uint64_t)builder->profile->duration_ns;
	profile->samples = messages_allocate(&builder->allocations, arrlenu(series->entries),
					     sizeof(Otlp__Sample *));
	array_each(entry, series->entries) {
		Otlp__Sample *sample = profile->samples[profile->n_samples++] =
			MESSAGE(builder, Sample, SAMPLE);
		sample->stack = stack_index(builder, entry->key);
		SET_ONLY(builder, sample, values, (int64_t)entry->samples);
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
	resource->attributes = messages_allocate(&builder->allocations, arrlenu(series->labels),
						 sizeof(Otlp__KeyValue *));
	array_each(label, series->labels) {
		Otlp__KeyValue *pair = resource->attributes[resource->n_attributes++] =
			MESSAGE(builder, KeyValue, KEY_VALUE);
		pair->key = (char *)conventional_name(label->name);
		pair->value = text_value(builder, label->value);
	}
	arrput(builder->request.resources, profiles);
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
#define X(table) arrfree(builder->dictionary.table);
	TABLES(X)
#undef X
	arrfree(builder->request.resources);
	messages_free(&builder->allocations);
	text_pool_destroy(builder->strings);
	for (size_t i = 0; i < COUNT_OF(builder->entries); i++)
		text_pool_destroy(builder->entries[i]);
}

static struct ember_error *encode(const struct profile *profile, const struct series *request,
				  uint8_t **ret)
{
	CLEANUP(builder_deinit)
	struct builder builder = { .profile = profile,
				   .request = OTLP__REQUEST__INIT,
				   .dictionary = OTLP__DICTIONARY__INIT };
	Otlp__Dictionary *dictionary = builder.request.dictionary = &builder.dictionary;
	builder.frame_locations =
		messages_allocate(&builder.allocations, arrlenu(profile->frames), sizeof(int32_t));
	string_index(&builder, "");
	entry_index(&builder, MAPPINGS, &dictionary->mappings, MESSAGE(&builder, Mapping, MAPPING));
	entry_index(&builder, LOCATIONS, &dictionary->locations,
		    MESSAGE(&builder, Location, LOCATION));
	entry_index(&builder, FUNCTIONS, &dictionary->functions,
		    MESSAGE(&builder, Function, FUNCTION));
	entry_index(&builder, ATTRIBUTES, &dictionary->attributes,
		    MESSAGE(&builder, Attribute, ATTRIBUTE));
	entry_index(&builder, STACKS, &dictionary->stacks, MESSAGE(&builder, Stack, STACK));
	arrput(dictionary->links, MESSAGE(&builder, Link, LINK));
	array_each(series, request)
		add_series(&builder, series);

	builder.request.n_resources = arrlenu(builder.request.resources);
#define X(table) dictionary->n_##table = arrlenu(dictionary->table);
	TABLES(X)
#undef X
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

const struct backend otlp_backend = { .name = "otlp",
				      .path = "/v1development/profiles",
				      .headers = { "Content-Type: application/x-protobuf",
						   "Content-Encoding: gzip" },
				      .encode = encode,
				      .refused_some = refused_some };
