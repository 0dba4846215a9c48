#include "probe/types/btf_types.h"

#include <bpf/btf.h>
#include <dirent.h>
#include <errno.h>

#include "base/memory.h"
#include "object/kernel_btf.h"

// The kernel's BTF, or a module's, which continues it.
struct unit {
	struct btf *btf;
	struct type_pointer_array *pool;
	MAP(PAIR(uint32_t, struct type *)) by_id;
	// It is filled once there are more than a few to look for.
	TEXT_MAP(PAIR(const char *, uint32_t)) functions;
	unsigned function_searches;
	TEXT_MAP(PAIR(const char *, uint32_t))
	tracepoints; // their prototypes, once they are wanted
};

struct btf_types {
	const char *path;
	struct unit kernel;
	TEXT_MAP(PAIR(const char *, struct unit *)) modules;
};

struct btf_types *btf_types_create(const char *path, struct type_pointer_array *pool)
{
	struct btf_types *types = NEW(struct btf_types);
	types->path = path;
	types->kernel.pool = pool;
	return types;
}

static void unit_deinit(struct unit *unit)
{
	map_free(&unit->by_id);
	map_free(&unit->functions);
	map_free(&unit->tracepoints);
	btf__free(unit->btf);
}

void btf_types_destroy(struct btf_types *types)
{
	if (!types)
		return;
	map_each(module, types->modules) {
		unit_deinit(module->value);
		free(module->value);
	}
	map_free(&types->modules);
	unit_deinit(&types->kernel);
	free(types);
}

struct ember_error *btf_types_load(struct btf_types *types)
{
	return types->kernel.btf ? NULL : kernel_btf_read(types->path, &types->kernel.btf);
}

static struct type *convert(struct unit *unit, uint32_t id, unsigned depth);

static const char *name_at(const struct unit *unit, uint32_t offset)
{
	const char *name = btf__name_by_offset(unit->btf, offset);
	return name && *name ? name : NULL;
}

static void load_members(struct type *type)
{
	struct unit *unit = type->source;
	const struct btf_type *record = btf__type_by_id(unit->btf, (uint32_t)type->id);
	for (uint16_t i = 0; i < btf_vlen(record); i++) {
		const struct btf_member *given = &btf_members(record)[i];
		struct member member = { name_at(unit, given->name_off),
					 convert(unit, given->type, 0),
					 btf_member_bit_offset(record, i),
					 btf_member_bitfield_size(record, i) };
		array_push(&type->members, member);
	}
}

static void load_enumerators(struct type *type)
{
	struct unit *unit = type->source;
	const struct btf_type *given = btf__type_by_id(unit->btf, (uint32_t)type->id);
	for (uint16_t i = 0; i < btf_vlen(given); i++) {
		struct enumerator enumerator =
			btf_is_enum(given)
				? (struct enumerator){ name_at(unit, btf_enum(given)[i].name_off),
						       (uint64_t)btf_enum(given)[i].val }
				: (struct enumerator){ name_at(unit, btf_enum64(given)[i].name_off),
						       btf_enum64_value(&btf_enum64(given)[i]) };
		if (enumerator.name)
			array_push(&type->enumerators, enumerator);
	}
}

static struct type *convert_tagged(struct unit *unit, uint32_t id, const struct btf_type *given)
{
	bool is_enum = btf_is_any_enum(given), is_declared = btf_is_fwd(given);
	bool is_union = is_declared ? btf_kflag(given) : btf_is_union(given);
	struct type *type = type_new(unit->pool,
				     is_enum	? TYPE_ENUM
				     : is_union ? TYPE_UNION
						: TYPE_STRUCT,
				     is_declared ? 0 : given->size,
				     string_format("%s %s",
						   is_enum    ? "enum"
						   : is_union ? "union"
							      : "struct",
						   name_at(unit, given->name_off) ?: "{...}"));
	type->is_signed = is_enum && btf_kflag(given);
	type->load = is_enum ? load_enumerators : is_declared ? NULL : load_members;
	type->source = unit;
	type->id = id;
	return type;
}

static struct type *convert_integer(struct unit *unit, const struct btf_type *given,
				    const char *name)
{
	bool is_boolean = btf_int_encoding(given) & BTF_INT_BOOL;
	struct type *type = type_new(unit->pool, is_boolean ? TYPE_BOOLEAN : TYPE_INTEGER,
				     given->size, string_copy(name));
	type->is_signed = btf_int_encoding(given) & BTF_INT_SIGNED;
	type->is_character = strcmp(name, "char") == 0;
	return type;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is counted.
static struct type *convert_new(struct unit *unit, uint32_t id, unsigned depth)
{
	const struct btf_type *given = btf__type_by_id(unit->btf, id);
	if (!given || depth > TYPE_DEPTH_LIMIT)
		return type_void(unit->pool);

	const char *name = name_at(unit, given->name_off) ?: "?";
	switch (btf_kind(given)) {
	case BTF_KIND_INT:
		return convert_integer(unit, given, name);
	case BTF_KIND_FLOAT:
		return type_new(unit->pool, TYPE_FLOAT, given->size, string_copy(name));
	case BTF_KIND_PTR:
		return type_pointer(unit->pool, convert(unit, given->type, depth + 1));
	case BTF_KIND_ARRAY:
		return type_array(unit->pool, convert(unit, btf_array(given)->type, depth + 1),
				  btf_array(given)->nelems);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_FWD:
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		return convert_tagged(unit, id, given);
	case BTF_KIND_TYPEDEF: {
		const struct type *target = convert(unit, given->type, depth + 1);
		return type_alias(unit->pool, target, string_copy(name));
	}
	case BTF_KIND_CONST: {
		// The kernel spells the names of files so, and other bytes u8.
		struct type *type = type_const(unit->pool, convert(unit, given->type, depth + 1));
		type->is_character |= strcmp(type->name, "const unsigned char") == 0;
		return type;
	}
	case BTF_KIND_VOLATILE:
	case BTF_KIND_RESTRICT:
	case BTF_KIND_TYPE_TAG:
		return convert(unit, given->type, depth + 1);
	case BTF_KIND_FUNC_PROTO:
		return type_new(unit->pool, TYPE_OPAQUE, 0, string_copy("function"));
	default:
		return type_void(unit->pool);
	}
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is counted.
static struct type *convert(struct unit *unit, uint32_t id, unsigned depth)
{
	struct type *type = map_get(&unit->by_id, id);
	if (!type) {
		type = convert_new(unit, id, depth);
		map_set(&unit->by_id, id, type);
	}
	return type;
}

struct type *btf_types_find(struct btf_types *types, const char *name)
{
	const char *space = strchr(name, ' ');
	uint32_t kind = !space		 ? BTF_KIND_TYPEDEF
			: name[0] == 'u' ? BTF_KIND_UNION
					 : BTF_KIND_STRUCT;
	int id = btf__find_by_name_kind(types->kernel.btf, space ? space + 1 : name, kind);
	return id > 0 ? convert(&types->kernel, (uint32_t)id, 0)
		      : type_new(types->kernel.pool, TYPE_OPAQUE, 0, string_copy(name));
}

static struct unit *find_unit(struct btf_types *types, const char *module)
{
	if (!module)
		return &types->kernel;
	struct unit *unit = map_get(&types->modules, module);
	if (!unit) {
		// Since Linux 5.11. It continues the kernel's own, and no other.
		OWNED(free) char *path = string_format(KERNEL_BTF_FOLDER "/%s", module);
		unit = NEW(struct unit);
		unit->btf = types->path ? NULL : btf__parse_raw_split(path, types->kernel.btf);
		unit->pool = types->kernel.pool;
		map_set(&types->modules, module, unit);
	}
	return unit;
}

// libbpf searches from end to end, which suits a few names and not a glob's thousands.
static int find_function(struct unit *unit, const char *name)
{
	enum {
		SEARCHES_WITHOUT_INDEX = 8
	};
	const struct btf *base = btf__base_btf(unit->btf);
	if (!base && unit->function_searches++ < SEARCHES_WITHOUT_INDEX)
		return btf__find_by_name_kind(unit->btf, name, BTF_KIND_FUNC);

	bool is_indexed = unit->functions.count;
	for (uint32_t id = base ? btf__type_cnt(base) : 1;
	     !is_indexed && id < btf__type_cnt(unit->btf); id++) {
		const struct btf_type *type = btf__type_by_id(unit->btf, id);
		if (btf_is_func(type) && name_at(unit, type->name_off))
			map_set(&unit->functions, name_at(unit, type->name_off), id);
	}
	return (int)map_get(&unit->functions, name);
}

static const struct btf_type *find_prototype(struct unit *unit, const char *name)
{
	int id = unit->btf ? find_function(unit, name) : 0;
	const struct btf_type *prototype =
		id > 0 ? btf__type_by_id(unit->btf, btf__type_by_id(unit->btf, (uint32_t)id)->type)
		       : NULL;
	return prototype && btf_is_func_proto(prototype) ? prototype : NULL;
}

void btf_types_declare(struct btf_types *types, const char *name, struct function *function)
{
	struct unit *unit = find_unit(types, function->module);
	const struct btf_type *prototype = find_prototype(unit, name);
	if (!prototype)
		return;

	function->is_typed = true;
	function->result.type = convert(unit, prototype->type, 0);
	for (uint16_t i = 0; i < btf_vlen(prototype); i++) {
		const struct btf_param *given = &btf_params(prototype)[i];
		const char *given_name = name_at(unit, given->name_off);
		function->is_variadic = !given->type;
		if (function->is_variadic)
			break;
		struct parameter parameter = { .name = given_name ? string_copy(given_name) : NULL,
					       .type = convert(unit, given->type, 0) };
		array_push(&function->parameters, parameter);
	}
}

// Each tracepoint has a typedef, btf_trace_NAME, of a pointer to the functions that it calls.
static void index_tracepoints(struct unit *unit)
{
	static const char prefix[] = "btf_trace_";
	const struct btf *base = btf__base_btf(unit->btf);
	for (uint32_t id = base ? btf__type_cnt(base) : 1; id < btf__type_cnt(unit->btf); id++) {
		const struct btf_type *type = btf__type_by_id(unit->btf, id);
		const char *name = btf_is_typedef(type) ? name_at(unit, type->name_off) : NULL;
		if (!name || strncmp(name, prefix, strlen(prefix)) != 0)
			continue;
		const struct btf_type *pointer = btf__type_by_id(unit->btf, type->type);
		const struct btf_type *prototype =
			pointer && btf_is_ptr(pointer) ? btf__type_by_id(unit->btf, pointer->type)
						       : NULL;
		if (prototype && btf_is_func_proto(prototype))
			map_set(&unit->tracepoints, name + strlen(prefix), pointer->type);
	}
}

static void visit_tracepoints(struct btf_types *types, const char *module,
			      tracepoint_visitor *visit, void *context)
{
	struct unit *unit = find_unit(types, module);
	if (unit->btf && !unit->tracepoints.count)
		index_tracepoints(unit);
	map_each(tracepoint, unit->tracepoints)
		visit(context, tracepoint->key, module);
}

void btf_types_each_tracepoint(struct btf_types *types, bool of_modules, tracepoint_visitor *visit,
			       void *context)
{
	if (!of_modules)
		visit_tracepoints(types, NULL, visit, context);
	OWNED(closedir) DIR *folder = of_modules ? opendir(KERNEL_BTF_FOLDER) : NULL;
	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		if (entry->d_name[0] != '.' && strcmp(entry->d_name, "vmlinux") != 0)
			visit_tracepoints(types, entry->d_name, visit, context);
}

// A typedef does not name its parameters, but these functions have the same ones. Which of them are
// in BTF depends on the kernel.
static const struct btf_type *find_named_twin(struct unit *unit, const char *tracepoint,
					      uint16_t count)
{
	static const char *const prefixes[] = { "__traceiter_", "__probestub_", "__bpf_trace_" };
	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		OWNED(free) char *name = string_format("%s%s", prefixes[i], tracepoint);
		const struct btf_type *twin = find_prototype(unit, name);
		if (twin && btf_vlen(twin) == count)
			return twin;
	}
	return NULL;
}

void btf_types_declare_tracepoint(struct btf_types *types, struct function *function)
{
	struct unit *unit = find_unit(types, function->module);
	const struct btf_type *prototype =
		btf__type_by_id(unit->btf, map_get(&unit->tracepoints, function->symbol));
	const struct btf_type *twin = find_named_twin(unit, function->symbol, btf_vlen(prototype));
	// The first is for the kernel's own use.
	for (uint16_t i = 1; i < btf_vlen(prototype); i++) {
		const char *name = twin ? name_at(unit, btf_params(twin)[i].name_off) : NULL;
		struct parameter parameter = { .name = name ? string_copy(name) : NULL,
					       .type = convert(unit, btf_params(prototype)[i].type,
							       0) };
		array_push(&function->parameters, parameter);
	}
}
