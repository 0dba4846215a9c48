#include "unwind/go_rules.h"

#include "base/memory.h"

enum role {
	ROLE_PLAIN,
	ROLE_ROOT,
	ROLE_SIGNAL_RETURN,
	ROLE_CLONE,
	ROLE_INJECTED, // called by no instruction, but by the signal handler
	ROLE_SWITCH, // continues on another stack; its frame pointer leads back
	ROLE_CALLS_C,
	ROLE_CALLED_BY_C,
	ROLE_VFORK,
};

static enum role role_of(const struct go_function *function)
{
	static const struct {
		const char *name;
		enum role role;
	} roles[] = {
		// These give up the goroutine, which another thread may be running by now.
		{ "runtime.mcall", ROLE_ROOT },
		{ "runtime.morestack", ROLE_ROOT },
		{ "gogo", ROLE_ROOT },
		{ "runtime.sigtramp", ROLE_PLAIN },
		{ "runtime.sigreturn", ROLE_SIGNAL_RETURN },
		{ "runtime.sigreturn__sigaction", ROLE_SIGNAL_RETURN },
		{ "runtime.clone", ROLE_CLONE },
		{ "runtime.asyncPreempt", ROLE_INJECTED },
		{ "runtime.sigpanic", ROLE_INJECTED },
		{ "runtime.sigpanic0", ROLE_INJECTED },
		{ "runtime.cgocallback", ROLE_SWITCH },
		{ "runtime.asmcgocall", ROLE_CALLS_C },
		{ "crosscall2", ROLE_CALLED_BY_C },
		{ "syscall.rawVforkSyscall", ROLE_VFORK },
	};
	for (size_t i = 0; i < COUNT_OF(roles); i++)
		if (strcmp(function->name, roles[i].name) == 0)
			return roles[i].role;
	if (function->is_outermost || strncmp(function->name, "_rt0_", strlen("_rt0_")) == 0)
		return ROLE_ROOT;
	return function->switches_stacks ? ROLE_SWITCH : ROLE_PLAIN;
}

// A return address is looked up at the byte before it. A signal handler returns to the very first
// byte of the trampoline, so the trampoline's rule must begin one byte early.
uint64_t go_rules_start(const struct go_function *function)
{
	return function->start - (role_of(function) == ROLE_SIGNAL_RETURN);
}

// `size` is how far the stack has grown at this address. `frame` is the part of that which the
// prologue allocated, and which holds the caller's frame pointer.
static struct unwind_rule make_rule(enum role role, int32_t size, int32_t frame)
{
	if (role == ROLE_ROOT || role == ROLE_SIGNAL_RETURN)
		return (struct unwind_rule){ .kind = role == ROLE_ROOT ? RULE_ROOT : RULE_SIGNAL };
	if (role == ROLE_VFORK && size < 0) {
		// It has taken its return address off the stack, which the child will write over.
		struct unwind_rule rule = rule_without_saves(REGISTER_SP, 0);
		rule.place[SLOT_RETURN_ADDRESS] = PLACE_VALUE;
		rule.base[SLOT_RETURN_ADDRESS] = GO_VFORK_RETURN_ADDRESS;
		rule.offset[SLOT_RETURN_ADDRESS] = 0;
		return rule;
	}
	if (size < 0 || size > INT32_MAX / 2)
		return (struct unwind_rule){ .kind = RULE_UNSUPPORTED };

	// Before Go 1.21, functions that switch stacks had no frame on x86. The frame pointer is
	// then their caller's, so the walk skips that caller.
	bool has_frame = frame || !CALL_PUSH_SIZE;
	bool is_switched = (role == ROLE_SWITCH || role == ROLE_CALLS_C) && (size || !has_frame);
	struct unwind_rule rule = rule_without_saves(REGISTER_SP, size + CALL_PUSH_SIZE);
	int32_t record = role == ROLE_CALLED_BY_C
				 ? -FRAME_RECORD_SIZE
				 : arch_go_frame_record(size < frame ? size : frame);
	if (size || is_switched)
		rule_add_frame_record(&rule, record);
	if (is_switched) {
		rule.cfa_base = REGISTER_FP;
		rule.cfa_offset = -record;
	}
	rule.kind = role == ROLE_CLONE ? RULE_CLONE : RULE_STEP;
	rule.quirk = role == ROLE_INJECTED	    ? QUIRK_INJECTED
		     : role == ROLE_CALLS_C && size ? QUIRK_MOVING_STACK
						    : QUIRK_NONE;
	return rule;
}

void go_rules_make(const struct go_table *table, const struct go_function *function, uint64_t start,
		   uint64_t end, const struct row_sink *sink)
{
	enum role role = role_of(function);
	struct go_run first = go_runs(table, function, GO_FRAME_SIZE), run = first;
	int32_t frame = 0;
	while (!frame && go_run_next(&run) && run.start < function->end)
		frame = run.value > 0 ? run.value : 0;

	for (run = first; start < end && go_run_next(&run);) {
		if (run.end <= start)
			continue;
		struct unwind_rule rule = make_rule(role, run.value, frame);
		sink->add(sink->context, start, &rule);
		start = run.end;
	}
	if (start < end)
		sink->add(sink->context, start, &(struct unwind_rule){ .kind = RULE_NO_CFI });
}
