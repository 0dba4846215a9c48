#include "runtime/runtime.h"

#include "base/memory.h"

// Each with a dynamic symbol that only it defines.
static const char *const unsupported[][2] = {
	{ "Perl", "Perl_runops_standard" }, { "Lua", "lua_pcallk" },
	{ "LuaJIT", "luaJIT_setmode" },	    { ".NET", "coreclr_initialize" },
	{ "Mono", "mono_jit_init" },	    { "Erlang", "enif_make_atom" },
	{ "OpenJ9", "J9_CreateJavaVM" },    { "PyPy", "pypy_setup_home" },
	{ "R", "Rf_initEmbeddedR" },	    { "Tcl", "Tcl_EvalObjEx" },
};

struct search {
	bool is_done;
	struct runtime_finding finding;
};

static const struct object_state_type search_type = { .size = sizeof(struct search) };

const struct runtime *runtime_of_kind(enum runtime_kind kind)
{
	static const struct runtime *const runtimes[RUNTIME_KIND_COUNT] = {
#define X(constant, name) [constant] = &name##_runtime,
		RUNTIMES(X)
#undef X
	};
	return runtimes[kind];
}

struct runtime_finding runtime_in(struct object *object)
{
	if (object->kind != OBJECT_FILE)
		return (struct runtime_finding){ 0 };
	object_load(object);
	struct search *search = object_state(object, &search_type);
	if (search->is_done || !object->segments.count)
		return search->finding;
	search->is_done = true;

	CLEANUP(close_fd) int fd = object_open_part(object, OBJECT_TABLES);
	OWNED(elf_end) Elf *elf = elf_open(fd);
	for (enum runtime_kind kind = 1; elf && kind < RUNTIME_KIND_COUNT; kind++)
		if (runtime_of_kind(kind)->recognise(elf))
			return search->finding = (struct runtime_finding){ .kind = kind };
	for (size_t i = 0; i < COUNT_OF(unsupported) && !search->finding.unsupported; i++)
		if (elf_defines(elf, unsupported[i][1]))
			search->finding.unsupported = unsupported[i][0];
	if (search->finding.unsupported)
		object->remark =
			string_format("%s is not supported, so stacks have only its native frames",
				      search->finding.unsupported);
	return search->finding;
}

void runtime_note_unknown_version(struct object *object)
{
	const struct runtime *runtime = runtime_of_kind(runtime_in(object).kind);
	if (runtime && !object->remark)
		object->remark = string_format(
			"this build of %s is not known (the usual ones of %s are), so stacks have only its native frames",
			runtime->name, runtime->versions);
}
