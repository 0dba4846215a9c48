#include "probe/spans.h"

#include <errno.h>

#include "base/memory.h"

struct ember_error *span_finish_probe(struct probe *probe, enum span_part part,
				      uint64_t least_duration_ns)
{
	struct plan *plan = &probe->plan;
	if (plan->reports_return)
		return error_new(
			EINVAL,
			"--between reads its values as %s begins, so it has no ret, nor anything that the call fills in",
			probe->function->name);
	probe_finish(probe, false, 0);
	plan->span_part = (uint8_t)part;
	plan->least_duration_ns = least_duration_ns;
	plan->filters_at_return = least_duration_ns;
	plan->result_bits = 0;
	return NULL;
}

struct ember_error *spans_join(struct probe *const *probes, size_t end_count, size_t count,
			       const char *end_spec)
{
	const struct function *end = probes[0]->function;
	for (size_t i = 1; i < count; i++)
		if (probes[i]->function->is_go != end->is_go)
			return error_new(
				EINVAL,
				"a Go function is followed by its goroutine, and other code by its thread, so --between cannot join %s and %s",
				probes[i]->function->name, end->name);
	for (size_t i = end_count; i < count; i++)
		string_append(&probes[i]->function->name, "..%s",
			      end_count == 1 ? end->name : end_spec);
	return NULL;
}
