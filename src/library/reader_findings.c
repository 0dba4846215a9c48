// The findings of a public reader. The analysis has a structure for each list; here they share one.
#include "analysis/findings.h"
#include "base/memory.h"
#include "library/reader.h"

// Adds a finding about one process, and returns it to be adjusted.
static struct ember_finding *add(struct ember_reader *reader, enum ember_finding_kind kind,
				 uint32_t id)
{
	const struct ember_process *process = ember_reader_process(reader, id);
	struct ember_finding finding = { .process = process,
					 .program = process->program,
					 .count = 1,
					 .start_ns = process->start_ns,
					 .duration_ns =
						 (uint64_t)(process->end_ns - process->start_ns),
					 .cpu_ns = process->cpu_ns,
					 .max_rss_bytes = process->max_rss_bytes };
	array_push(&reader->findings[kind], finding);
	return &array_last(&reader->findings[kind]);
}

static void add_groups(struct ember_reader *reader, enum ember_finding_kind kind,
		       struct process_group_array groups)
{
	array_each(group, groups) {
		struct ember_finding *finding = add(reader, kind, group->example);
		finding->count = group->count;
		finding->duration_ns = group->wall_ns;
	}
}

static void collect(struct ember_reader *reader)
{
	CLEANUP(findings_deinit) struct findings found = findings_collect(&reader->selection);
	const struct process_node *nodes = reader->tree->nodes.items;
	array_each(step, found.path) {
		struct ember_finding *finding =
			add(reader, EMBER_FINDING_CRITICAL_PATH, step->process);
		finding->start_ns = step->start_ns;
		finding->duration_ns = (uint64_t)(step->end_ns - step->start_ns);
	}
	array_each(program, found.programs) {
		struct ember_finding finding = { .program = program->key,
						 .count = program->runs,
						 .duration_ns = program->wall_ns,
						 .cpu_ns = program->cpu_ns,
						 .max_rss_bytes =
							 (uint64_t)program->max_rss_bytes };
		array_push(&reader->findings[EMBER_FINDING_PROGRAM], finding);
	}
	array_each(id, found.slowest)
		add(reader, EMBER_FINDING_SLOWEST, *id)->duration_ns =
			(uint64_t)nodes[*id].own_wall_ns;
	array_each(id, found.largest)
		add(reader, EMBER_FINDING_MOST_MEMORY, *id);
	add_groups(reader, EMBER_FINDING_PHASE, found.phases);
	add_groups(reader, EMBER_FINDING_REPEATED, found.repeats);
	add_groups(reader, EMBER_FINDING_FAILURE, found.failures);
	if (found.waiting_client)
		add(reader, EMBER_FINDING_WAITING_CLIENT, found.waiting_client)->advice =
			daemon_advice(nodes[found.waiting_client].name);
	reader->has_findings = true;
}

const struct ember_finding *ember_reader_finding(struct ember_reader *reader,
						 enum ember_finding_kind kind, size_t index)
{
	if ((unsigned)kind >= FINDING_KIND_COUNT)
		return NULL;
	if (!reader->has_findings)
		collect(reader);
	return index < reader->findings[kind].count ? &reader->findings[kind].items[index] : NULL;
}

void reader_forget_findings(struct ember_reader *reader)
{
	for (size_t kind = 0; kind < FINDING_KIND_COUNT; kind++)
		array_free(&reader->findings[kind]);
	reader->has_findings = false;
}
