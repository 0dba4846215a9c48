#include "agent/shipment.h"

#include "analysis/labels.h"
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
	struct profile_entry *entries; // map
};

struct cgroup_label_map {
	char *key;
	struct label_pair *value; // array
};

struct loader {
	struct shipment *shipment;
	const struct agent_options *options;
	struct cgroup_label_map *by_cgroup; // string map
	struct group *groups; // map
	size_t request_size, request_entries;
	uint32_t *frame_seen, series_count; // by the series that last had each frame
};

// A later label takes the place of an earlier one.
static void set_label(struct shipment *shipment, struct label_pair **labels, const char *name,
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
	arrput(*labels, pair);
}

static bool load_label(void *context, sqlite3_stmt *row)
{
	struct loader *loader = context;
	struct label_pair *labels = shget(loader->by_cgroup, row_text(row, 0));
	set_label(loader->shipment, &labels, row_text(row, 1), row_text(row, 2));
	shput(loader->by_cgroup, row_text(row, 0), labels);
	return true;
}

// A service is a pod's container, or else a unit that is a service, or else the executable.
static struct label_pair *labels_of(struct loader *loader, struct group_key key)
{
	struct shipment *shipment = loader->shipment;
	struct label_pair *labels = NULL, *of_cgroup = shget(loader->by_cgroup, key.cgroup);
	const char *container = NULL;
	OWNED(free) char *service = NULL;
	set_label(shipment, &labels, "host", reader_info(shipment->input.reader, "host"));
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
	arrput(shipment->label_sets, labels);
	return labels;
}

static void group_samples(struct loader *loader)
{
	const struct export_input *input = &loader->shipment->input;
	OWNED(free)
	const char **commands = memory_zeroed(arrlenu(input->processes->nodes), sizeof(*commands));
	array_each(sample, input->timeline->samples) {
		uint32_t process = input->timeline->threads[sample->thread].process;
		if (loader->options->sends_commands && !commands[process]) {
			OWNED(free) char *command = process_command(input->processes, process);
			commands[process] = text_pool_add(&loader->shipment->texts, command);
		}
		struct profile_entry entry = { .key = input->profile->entries[sample->entry].key };
		struct group_key key = { input->processes->nodes[process].cgroup,
					 input->profile->strings[entry.key.program],
					 commands[process] };
		struct group group = { key, hmgets(loader->groups, key).entries };
		entry.samples = hmgets(group.entries, entry.key).samples + 1;
		entry.weight = hmgets(group.entries, entry.key).weight + sample->weight;
		hmputs(group.entries, entry);
		hmputs(loader->groups, group);
	}
}

static void begin_series(struct loader *loader, const struct label_pair *labels)
{
	struct series ***requests = &loader->shipment->requests;
	if (!*requests || loader->request_size > REQUEST_SIZE_LIMIT ||
	    loader->request_entries >= ENTRY_LIMIT) {
		arrput(*requests, NULL);
		loader->request_size = loader->request_entries = 0;
	}
	arrput(arrlast(*requests), (struct series){ .labels = labels });
	loader->series_count++;
	array_each(label, labels)
		loader->request_size += MESSAGE_SIZE + strlen(label->name) + strlen(label->value);
}

static size_t size_of_stack(struct loader *loader, uint32_t stack)
{
	const struct profile *profile = loader->shipment->input.profile;
	size_t size = MESSAGE_SIZE;
	for (; stack; stack = profile->stacks[stack].parent) {
		uint32_t frame = profile->stacks[stack].frame;
		size += sizeof(frame);
		array_each(line, loader->frame_seen[frame] == loader->series_count
					 ? NULL
					 : profile->frames[frame].lines)
			size += MESSAGE_SIZE + strlen(line->function) + strlen(line->file);
		loader->frame_seen[frame] = loader->series_count;
	}
	return size;
}

static void add_group(struct loader *loader, const struct group *group)
{
	const struct label_pair *labels = labels_of(loader, group->key);
	begin_series(loader, labels);
	map_each(entry, group->entries) {
		if (entry > group->entries && (loader->request_size > REQUEST_SIZE_LIMIT ||
					       loader->request_entries >= ENTRY_LIMIT))
			begin_series(loader, labels);
		struct series *request = arrlast(loader->shipment->requests);
		arrput(arrlast(request).entries, *entry);
		loader->request_size += size_of_stack(loader, entry->key.stack);
		loader->request_entries++;
	}
}

static void loader_deinit(struct loader *loader)
{
	map_each(entry, loader->by_cgroup)
		arrfree(entry->value);
	shfree(loader->by_cgroup);
	map_each(group, loader->groups)
		hmfree(group->entries);
	hmfree(loader->groups);
	free(loader->frame_seen);
}

struct ember_error *shipment_load(const char *path, const struct agent_options *options,
				  struct shipment *ret)
{
	CLEANUP(loader_deinit) struct loader loader = { .shipment = ret, .options = options };
	sh_new_arena(loader.by_cgroup);
	TRY(export_input_load(path, &ret->selection, EXPORT_TIMELINE, &ret->input));
	TRY(reader_each(ret->input.reader, "SELECT cgroup, name, value FROM cgroup_labels",
			load_label, &loader));
	loader.frame_seen =
		memory_zeroed(arrlenu(ret->input.profile->frames), sizeof(*loader.frame_seen));
	group_samples(&loader);
	map_each(group, loader.groups)
		add_group(&loader, group);
	// An idle machine is still heard from.
	if (!ret->requests)
		add_group(&loader, &(struct group){ .key = { "", "", NULL } });
	return NULL;
}

void shipment_deinit(struct shipment *shipment)
{
	array_each(request, shipment->requests) {
		array_each(series, *request)
			arrfree(series->entries);
		arrfree(*request);
	}
	arrfree(shipment->requests);
	array_each(labels, shipment->label_sets)
		arrfree(*labels);
	arrfree(shipment->label_sets);
	text_pool_destroy(shipment->texts);
	export_input_deinit(&shipment->input);
}
