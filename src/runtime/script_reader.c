#include "runtime/script_reader.h"

#include "base/memory.h"
#include "bpf/script.h"

// BPF stops sooner, but a process with this many threads is worth reading here.
#define STEP_LIMIT 65536

struct script_reader {
	struct script script; // first, so that the one leads to the other
	const struct script_request *request;
};

const struct target *script_target(const struct script *script)
{
	return ((const struct script_reader *)script)->request->target;
}

bool script_copy(const struct script *script, void *ret, uint64_t size, uint64_t address)
{
	return target_read(script_target(script), address, ret, (uint32_t)size);
}

long script_copy_text(const struct script *script, void *ret, uint32_t limit, uint64_t address)
{
	OWNED(free) char *text = target_text(script_target(script), address, limit - 1);
	return text ? stpcpy(ret, text) + 1 - (char *)ret : 0;
}

void script_deliver_code(struct script *script, uint64_t size)
{
	script_codes_add(((struct script_reader *)script)->request->codes, &script->code, size);
}

bool script_reader_read(const struct script_request *request, struct script_stack_record *ret)
{
	OWNED(free) struct script_reader *reader = NEW(struct script_reader);
	struct script *script = &reader->script;
	const struct task_identity *who = &request->header->who;
	reader->request = request;
	script->layout = *request->layout;
	script->load_bias = request->load_bias;
	script->thread_pointer = request->thread_pointer;
	// Each function is described afresh, so its digest need only differ from other processes'.
	script->seed = digest_add(digest_add(0, who->process_start_ns), who->pid);
	script_reset(script, request->header, request->interpreter, request->slot);

	int step = SCRIPT_GOES_ON;
#define X(constant, name)                                                      \
	if (script->layout.kind == (constant)) {                               \
		name##_begin(script);                                          \
		for (int i = 0; i < STEP_LIMIT && step == SCRIPT_GOES_ON; i++) \
			step = name##_read(script);                            \
	}
	INTERPRETERS(X)
#undef X
	*ret = script->stack;
	return step == SCRIPT_ENDED;
}
