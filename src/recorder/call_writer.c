#include "recorder/call_writer.h"

void call_writer_add_probes(struct store *store, const struct probes *probes)
{
	array_each(probe, probes->all) {
		OWNED(free) char *signature = function_signature((*probe)->function);
		// A call that is recorded by a trigger too must not be counted twice under one
		// name.
		bool is_twin = (*probe)->is_trigger &&
			       !probes->all.items[(*probe)->plan.site - 1]->is_trigger;
		OWNED(free)
		char *name = string_format("%s%s", (*probe)->function->name,
					   is_twin ? " (trigger)" : "");
		STORE_ROW(store, "probe", { "id", INTEGER((*probe)->id) }, { "name", TEXT(name) },
			  { "signature", TEXT(signature) });
	}
}

void call_writer_add(struct store *store, struct stack_writer *stacks, struct redactor *redactor,
		     const struct call *call, uint64_t id, uint32_t thread, int64_t origin_ns)
{
	// One stream for both texts, with a NUL after the first.
	size_t size;
	OWNED(free) char *values = NULL;
	FILE *stream = memory_stream(&values, &size);
	values_write_json(call->probe, &call->values, stream);
	fputc('\0', stream);
	values_write_cut(call->probe, &call->values, "", stream);
	fclose(stream);
	const char *cut = values + strlen(values) + 1;
	OWNED(free) char *redacted = redactor ? redact_json(redactor, values) : NULL;

	bool has_stack = call->probe->plan.stack_time;
	uint32_t stack = has_stack ? stack_writer_add_call(stacks, &call->stack) : 0;
	STORE_ROW(store, "call", { "id", INTEGER(id) }, { "probe_id", INTEGER(call->probe->id) },
		  { "thread_id", store_id(thread) },
		  { "program_id", store_string(store, call->thread->process->name) },
		  { "start_ns", INTEGER(call->start_ns - origin_ns) },
		  { "duration_ns", INTEGER_IF(call->end_ns, call->end_ns - call->start_ns) },
		  { "unfinished_id", store_string(store, call_unfinished_reason(call)) },
		  { "items", TEXT(redacted ?: values) }, { "cut", TEXT(*cut ? cut : NULL) },
		  { "stack_id", store_id(stack) },
		  { "outcome_id", INTEGER_IF(has_stack, call->stack.outcome + 1) });

	for (uint32_t i = 0; i < call->stack.branch_count; i++) {
		const struct branch *branch = &call->stack.branches[i];
		uint32_t from = stack_writer_add_address(stacks, &call->stack, branch->from);
		uint32_t to = stack_writer_add_address(stacks, &call->stack, branch->to);
		STORE_ROW(store, "call_branch", { "call_id", INTEGER(id) },
			  { "position", INTEGER(i) }, { "from_frame_id", INTEGER(from) },
			  { "to_frame_id", INTEGER(to) });
	}
}
