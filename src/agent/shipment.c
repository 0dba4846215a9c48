#include "agent/shipment.h"

#include "analysis/labels.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/text_pool.h"

// Pyroscope's are the lowest limits: 16,000 stacks and 4 MiB in a profile, and 2,048 bytes in a
// label.
#define ENTRY_LIMIT 15000
#define REQUEST_SIZE_LIMIT (2 << 20)
#define VALUE_SIZE_LIMIT 2000
// What a message takes at most, besides its texts.
#define MESSAGE_SIZE 48

struct group {
	struct group_key {
		const char *cgroup, *program, *command;
	} key;
	MAP(struct profile_entry) entries;
};

struct labelled_cgroup {
	const char *key;
	struct label_pair_array value;
};

struct loader {
	struct shipment *shipment;
	const struct agent_options *options;
	const struct profile *profile;
	TEXT_MAP(struct labelled_cgroup) by_cgroup;
	TEXT_MAP(PAIR(const char *, int64_t)) uses; // how many series have had each set of labels
	MAP(struct group) groups;
	size_t request_size, request_entries;
	uint32_t *frame_seen, series_count; // by the series that last had each frame
};

// A later label takes the place of an earlier one.
static void set_label(struct shipment *shipment, struct label_pair_array *labels, const char *name,
		      const char *bytes)
{
	if (!bytes || !*bytes)
		return;
	OWNED(free) char *value = text_printable(bytes);
	size_t length = strnlen(value, VALUE_SIZE_LIMIT);
	while ((value[length] & 0xc0) == 0x80)
		length--;
	value[length] = '\0';

	OWNED(free) char *valid_name = text_printable(name);
	struct label_pair pair = { text_pool_add(&shipment->texts, valid_name),
				   text_pool_add(&shipment->texts, value) };
	array_each(label, *labels) {
		if (label->name == pair.name) {
			*label = pair;
			return;
		}
	}
	array_push(labels, pair);
}

static bool load_label(void *context, const struct query_row *row)
{
	struct loader *loader = context;
	set_label(loader->shipment, &map_obtain(&loader->by_cgroup, row_text(row, 0))->value,
		  row_text(row, 1), row_text(row, 2));
	return true;
}

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct label_pair *)left)->name,
		      ((const struct label_pair *)right)->name);
}

// A service is a pod's container, or else a unit that is a service, or else the executable.
static struct label_pair_array labels_of(struct loader *loader, struct group_key key)
{
	struct shipment *shipment = loader->shipment;
	struct label_pair_array labels = { 0 };
	struct label_pair_array of_cgroup = map_get(&loader->by_cgroup, key.cgroup);
	const char *container = NULL;
	OWNED(free) char *service = NULL;
	set_label(shipment, &labels, "host", reader_info(shipment->reader, "host"));
	set_label(shipment, &labels, "executable", key.program);
	set_label(shipment, &labels, "cgroup", key.cgroup);
	set_label(shipment, &labels, "command", key.command);
	array_each(label, of_cgroup) {
		const char *kind = strrchr(label->value, '.');
		set_label(shipment, &labels, label->name, label->value);
		container = strcmp(label->name, "container") == 0 ? label->value : container;
		if (strcmp(label->name, "systemd_unit") == 0 && kind &&
		    strcmp(kind, ".service") == 0)
			service = string_format("%.*s", (int)(kind - label->value), label->value);
	}
	set_label(shipment, &labels, "service_name", container ?: service ?: *key.program ? key.program : "emberline");
	array_each(label, loader->options->labels)
		set_label(shipment, &labels, label->name, label->value);
	array_sort(&labels, by_name);
	array_push(&shipment->label_sets, labels);
	return labels;
}

static void group_rows(struct loader *loader, const struct timeline *timeline)
{
	const struct process_tree *processes = loader->shipment->processes;
	const struct profile *profile = loader->profile;
	OWNED(free)
	const char **commands = memory_zeroed(processes->nodes.count, sizeof(*commands));
	array_each(sample, timeline->samples) {
		uint32_t process = timeline->threads.items[sample->thread].process;
		if (loader->options->sends_commands && !commands[process]) {
			OWNED(free) char *command = process_command(processes, process);
			commands[process] = text_pool_add(&loader->shipment->texts, command);
		}
		struct profile_key stack = profile->entries.items[sample->entry].key;
		struct group_key key = { processes->nodes.items[process].cgroup,
					 profile->strings.items[stack.program], commands[process] };
		struct group *group = map_obtain(&loader->groups, key);
		struct profile_entry *entry = map_obtain(&group->entries, stack);
		entry->samples++;
		entry->weight += profile->metric.is_sampled
					 ? sample->weight
					 : (uint64_t)microseconds_ns(sample->weight);
	}
}

// Pyroscope takes profiles with equal labels and times for copies, and keeps only one. Its
// compaction compares nanoseconds, and its older queries milliseconds. Labels repeat when a series
// is split, or when those that differed were cut or replaced, so each repeat is dated a millisecond
// later.
static int64_t choose_time(struct loader *loader, struct label_pair_array labels)
{
	OWNED(free) char *key = NULL;
	array_each(label, labels)
		string_append(&key, "%s\n%s\n", label->name, label->value);
	return clamp(loader->profile->start_unix_ns, 0, INT64_MAX / 2) +
	       map_obtain(&loader->uses, key)->value++ * MILLISECOND;
}

static void begin_series(struct loader *loader, struct label_pair_array labels)
{
	struct shipment *shipment = loader->shipment;
	if (!loader->series_count++ || loader->request_size > REQUEST_SIZE_LIMIT ||
	    loader->request_entries >= ENTRY_LIMIT) {
		array_push(&shipment->requests,
			   (struct request){ .profile = loader->profile,
					     .has_waits = loader->profile == shipment->waits });
		loader->request_size = loader->request_entries = 0;
	}
	array_push(
		&array_last(&shipment->requests).series,
		(struct series){ .labels = labels, .time_unix_ns = choose_time(loader, labels) });
	array_each(label, labels)
		loader->request_size += MESSAGE_SIZE + strlen(label->name) + strlen(label->value);
}

static size_t size_of_stack(struct loader *loader, uint32_t stack)
{
	const struct profile *profile = loader->profile;
	size_t size = MESSAGE_SIZE;
	for (; stack; stack = profile->stacks.items[stack].parent) {
		uint32_t frame = profile->stacks.items[stack].frame;
		size += sizeof(frame);
		if (loader->frame_seen[frame] == loader->series_count)
			continue;
		array_each(line, profile->frames.items[frame].lines)
			size += MESSAGE_SIZE + strlen(line->function) + strlen(line->file);
		loader->frame_seen[frame] = loader->series_count;
	}
	return size;
}

static void add_group(struct loader *loader, const struct group *group)
{
	struct label_pair_array labels = labels_of(loader, group->key);
	begin_series(loader, labels);
	map_each(entry, group->entries) {
		if (entry > group->entries.items && (loader->request_size > REQUEST_SIZE_LIMIT ||
						     loader->request_entries >= ENTRY_LIMIT))
			begin_series(loader, labels);
		struct request *request = &array_last(&loader->shipment->requests);
		array_push(&array_last(&request->series).entries, *entry);
		loader->request_size += size_of_stack(loader, entry->key.stack);
		loader->request_entries++;
	}
}

static void loader_deinit(struct loader *loader)
{
	map_each(entry, loader->by_cgroup)
		array_free(&entry->value);
	map_free(&loader->by_cgroup);
	map_free(&loader->uses);
	map_each(group, loader->groups)
		map_free(&group->entries);
	map_free(&loader->groups);
	free(loader->frame_seen);
}

static struct ember_error *add_metric(struct shipment *shipment,
				      const struct agent_options *options, const char *metric,
				      struct profile **ret)
{
	CLEANUP(loader_deinit) struct loader loader = { .shipment = shipment, .options = options };
	OWNED(timeline_destroy) struct timeline *timeline = NULL;
	struct selection selection = { .metric = metric };
	TRY(selection_apply(&selection, shipment->processes));
	TRY(selection_load_profile(&selection, shipment->reader, ret));
	TRY(timeline_load(shipment->reader, &selection, *ret, &timeline));
	TRY(reader_each(shipment->reader, "SELECT cgroup, name, value FROM cgroup_labels",
			load_label, &loader));
	loader.profile = *ret;
	loader.frame_seen = memory_zeroed(loader.profile->frames.count, sizeof(*loader.frame_seen));
	group_rows(&loader, timeline);
	map_each(group, loader.groups)
		add_group(&loader, group);
	// Send an empty series, so that the server still hears from an idle machine.
	if (!shipment->requests.count)
		add_group(&loader, &(struct group){ .key = { "", "", NULL } });
	return NULL;
}

struct ember_error *shipment_load(struct shipment *shipment, const struct agent_options *options)
{
	TRY(process_tree_load(shipment->reader, &shipment->processes));
	TRY(add_metric(shipment, options, NULL, &shipment->samples));
	if (!metric_find_source(shipment->reader, WAITS_SOURCE_NAME))
		return NULL;
	TRY(add_metric(shipment, options, WAITS_SOURCE_NAME, &shipment->waits));
	// The servers know nanoseconds for a time, and not microseconds.
	shipment->waits->metric.unit = "nanoseconds";
	shipment->waits->weight = (uint64_t)microseconds_ns(shipment->waits->weight);
	return NULL;
}

void shipment_deinit(struct shipment *shipment)
{
	array_each(request, shipment->requests) {
		array_each(series, request->series)
			array_free(&series->entries);
		array_free(&request->series);
	}
	array_free(&shipment->requests);
	array_each(labels, shipment->label_sets)
		array_free(labels);
	array_free(&shipment->label_sets);
	text_pool_destroy(shipment->texts);
	profile_destroy(shipment->samples);
	profile_destroy(shipment->waits);
	process_tree_destroy(shipment->processes);
	reader_close(shipment->reader);
}
