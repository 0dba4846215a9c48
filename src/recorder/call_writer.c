#include "recorder/call_writer.h"

void call_writer_add_probes(struct store *store, const struct probes *probes)
{
	array_each(probe, probes->all) {
		OWNED(free) char *signature = function_signature((*probe)->function);
		STORE(store, "INSERT INTO probe VALUES (?, ?, ?)", INTEGER((*probe)->id),
		      TEXT((*probe)->function->name), TEXT(signature));
	}
}

void call_writer_add(struct store *store, struct stack_writer *stacks, const struct call *call,
		     uint64_t id, uint32_t thread, int64_t origin_ns)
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

	bool has_stack = call->probe->plan.stack_time;
	uint32_t stack = has_stack ? stack_writer_add_call(stacks, &call->stack) : 0;
	STORE(store, "INSERT INTO call VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", INTEGER(id),
	      INTEGER(call->probe->id), store_id(thread),
	      store_string(store, call->thread->process->name), INTEGER(call->start_ns - origin_ns),
	      INTEGER_IF(call->end_ns, call->end_ns - call->start_ns),
	      store_string(store, call_unfinished_reason(call)), TEXT(values),
	      TEXT(*cut ? cut : NULL), store_id(stack),
	      INTEGER_IF(has_stack, call->stack.outcome + 1));

	for (uint32_t i = 0; i < call->stack.branch_count; i++) {
		const struct branch *branch = &call->stack.branches[i];
		uint32_t from = stack_writer_add_address(stacks, &call->stack, branch->from);
		uint32_t to = stack_writer_add_address(stacks, &call->stack, branch->to);
		STORE(store, "INSERT INTO call_branch VALUES (?, ?, ?, ?)", INTEGER(id), INTEGER(i),
		      INTEGER(from), INTEGER(to));
	}
}
