#include "probe/types/dwarf_functions.h"

#include <dwarf.h>
#include <string.h>

#include "base/memory.h"
#include "probe/types/convention.h"
#include "probe/types/dwarf_types.h"
#include "probe/types/location.h"
#include "symbols/discarded_code.h"
#include "symbols/source_lines.h"

DEFINE_ARRAY(dwarf_die_array, Dwarf_Die);

struct unit_range {
	uint64_t start, end;
	Dwarf_Die root;
};

struct dwarf_functions {
	struct source_lines *source;
	struct code *code;
	struct type_pointer_array *pool;
	struct dwarf_types *types;
	ARRAY(struct unit_range) ranges; // sorted
	// Of the units that have been needed so far.
	MAP(PAIR(void *, bool)) indexed; // by their entries
	MAP(PAIR(void *, const char *)) inlined; // the names of functions, by their entries
	MAP(PAIR(uint64_t, Dwarf_Die)) by_start;
};

static int compare_ranges(const void *left, const void *right)
{
	return COMPARE(((const struct unit_range *)left)->start,
		       ((const struct unit_range *)right)->start);
}

struct ember_error *dwarf_functions_create(struct object *object, struct code *code,
					   struct type_pointer_array *pool,
					   struct dwarf_functions **ret)
{
	struct source_lines *source;
	*ret = NULL;
	TRY(source_lines_open(object, NULL, NULL, &source));
	if (!source)
		return NULL;

	Dwarf *dwarf = source_lines_dwarf(source);
	struct dwarf_functions *functions = *ret = NEW(struct dwarf_functions);
	*functions =
		(struct dwarf_functions){ source, code,	 pool,	dwarf_types_create(source, pool),
					  { 0 },  { 0 }, { 0 }, { 0 } };
	struct unit_range range;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &range.root, NULL) == 0;) {
		Dwarf_Addr base;
		for (ptrdiff_t next = 0;
		     (next = dwarf_ranges(&range.root, next, &base, &range.start, &range.end)) > 0;)
			if (!address_is_discarded(range.start) && range.end > range.start)
				array_push(&functions->ranges, range);
	}
	array_sort(&functions->ranges, compare_ranges);
	return NULL;
}

void dwarf_functions_destroy(struct dwarf_functions *functions)
{
	if (!functions)
		return;
	map_free(&functions->by_start);
	map_free(&functions->indexed);
	map_free(&functions->inlined);
	array_free(&functions->ranges);
	dwarf_types_destroy(functions->types);
	source_lines_close(functions->source);
	free(functions);
}

static bool index_entry(void *context, Dwarf_Die *die, int depth)
{
	(void)depth;
	struct dwarf_functions *functions = context;
	Dwarf_Die origin;
	Dwarf_Addr base, start, end;
	if (dwarf_tag(die) == DW_TAG_inlined_subroutine &&
	    die_follow(die, DW_AT_abstract_origin, &origin))
		map_set(&functions->inlined, origin.addr, dwarf_diename(&origin) ?: "");
	if (dwarf_tag(die) == DW_TAG_subprogram &&
	    !source_lines_is_discarded(functions->source, die))
		for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
			map_set(&functions->by_start, start, *die);
	return dwarf_haschildren(die);
}

static void index_unit(struct dwarf_functions *functions, Dwarf_Die *root)
{
	if (map_get(&functions->indexed, root->addr))
		return;
	map_set(&functions->indexed, root->addr, true);
	struct split_units *split = source_lines_split(functions->source);
	Dwarf_Die entries = split_units_resolve(split, root);
	// A parameter whose type is not known would misplace those after it.
	if (entries.addr == root->addr || !split_units_lack_types(split))
		source_each_entry(&entries, index_entry, functions);
}

bool dwarf_functions_were_inlined(struct dwarf_functions *functions, const char *name)
{
	if (!functions)
		return false;
	array_each(range, functions->ranges)
		index_unit(functions, &range->root);
	const char *last_part = strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
	map_each(entry, functions->inlined)
		if (strcmp(entry->value, last_part) == 0)
			return true;
	return false;
}

// A function's entry, and what its unit says of it.
struct description {
	Dwarf_Die die, origin; // the latter declares it, and may be the same
	Dwarf_Die root; // of the unit that has its lines
	ARRAY(Dwarf_Die) parameters; // in the order declared; of `die` where it has them
	int language;
	bool is_from_clang;
};

static void description_deinit(struct description *description)
{
	array_free(&description->parameters);
}

// Visits a function's parameters, also those of a template's pack. Returns whether it is variadic.
static bool list_parameters(Dwarf_Die *function, struct dwarf_die_array *ret)
{
	bool is_variadic = false;
	die_each_child(die, function) {
		is_variadic |= dwarf_tag(&die) == DW_TAG_unspecified_parameters;
		if (dwarf_tag(&die) == DW_TAG_formal_parameter)
			array_push(ret, die);
		if (dwarf_tag(&die) == DW_TAG_GNU_formal_parameter_pack)
			die_each_child(packed, &die)
				array_push(ret, packed);
	}
	return is_variadic;
}

// An optimised copy may list its parameters in another order, or leave some out. The variants of a
// C++ constructor leave out those that gcc made up for the others.
static bool describe_parameters(struct description *description)
{
	OWNED_ARRAY struct dwarf_die_array own = { 0 };
	OWNED_ARRAY struct dwarf_die_array declared = { 0 };
	list_parameters(&description->die, &own);
	bool is_variadic = list_parameters(&description->origin, &declared);
	array_each(parameter, declared) {
		Dwarf_Die *instance = description->die.addr == description->origin.addr ? parameter
											: NULL,
			  origin;
		for (size_t i = 0; !instance && i < own.count; i++)
			if (die_follow(&own.items[i], DW_AT_abstract_origin, &origin) &&
			    origin.addr == parameter->addr)
				instance = &own.items[i];
		bool is_made_up =
			die_flag(parameter, DW_AT_artificial) && parameter != declared.items;
		if (instance || !is_made_up)
			array_push(&description->parameters, *(instance ?: parameter));
	}
	return is_variadic;
}

static bool describe(struct dwarf_functions *functions, uint64_t address, struct description *ret)
{
	size_t count = array_count_up_to(functions->ranges, start, address);
	if (count && address < functions->ranges.items[count - 1].end) {
		ret->root = functions->ranges.items[count - 1].root;
		index_unit(functions, &ret->root);
	}
	ret->origin = ret->die = map_get(&functions->by_start, address);
	if (!ret->die.addr)
		return false;

	Dwarf_Attribute attribute;
	for (int i = 0;
	     i < TYPE_DEPTH_LIMIT &&
	     dwarf_formref_die(dwarf_attr(&ret->origin, DW_AT_abstract_origin, &attribute),
			       &ret->origin);
	     i++)
		;
	Dwarf_Die unit;
	dwarf_diecu(&ret->die, &unit, NULL, NULL);
	ret->language = dwarf_srclang(&unit);
	ret->is_from_clang = strstr(
		dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute)) ?: "", "clang");
	if (ret->language == DW_LANG_Mips_Assembler)
		return false;

	// With only line tables, every function seems to be void (void). Such a unit has no types.
	dwarf_diecu(&ret->origin, &unit, NULL, NULL);
	if (die_flag(&ret->die, DW_AT_prototyped) ||
	    dwarf_hasattr_integrate(&ret->die, DW_AT_type) || ret->language == DW_LANG_Go)
		return true;
	die_each_child(die, &unit)
		if (dwarf_tag(&die) == DW_TAG_base_type || dwarf_tag(&die) == DW_TAG_imported_unit)
			return true;
	OWNED_ARRAY struct dwarf_die_array parameters = { 0 };
	list_parameters(&ret->origin, &parameters);
	return parameters.count;
}

// Go lists its results among the parameters. Several become the fields of one.
static void declare_go_results(struct dwarf_functions *functions, struct description *description,
			       struct function *function)
{
	struct type *results = type_new(functions->pool, TYPE_STRUCT, 0, string_copy("("));
	results->is_complete = true;
	for (size_t i = 0; i < description->parameters.count;) {
		Dwarf_Die *die = &description->parameters.items[i];
		if (!die_flag(die, DW_AT_variable_parameter)) {
			i++;
			continue;
		}
		struct type *type = dwarf_types_of(functions->types, die);
		const char *name = dwarf_diename(die) ?: "?";
		name += *name == '~';
		array_remove(&description->parameters, i);
		// A function with a defer lists each result twice.
		if (type_find_member(results, name, &(struct member){ 0 }))
			continue;
		uint64_t alignment = type_alignment(type),
			 offset = (results->size + alignment - 1) / alignment * alignment;
		string_append(&results->name, "%s%s", results->members.count ? ", " : "",
			      type->name);
		array_push(&results->members, (struct member){ name, type, 8 * offset, 0 });
		results->size = offset + type->size;
	}
	string_append(&results->name, ")");
	if (results->members.count)
		function->result.type =
			results->members.count == 1 ? results->members.items->type : results;
}

static bool is_c_family(int language)
{
	enum {
		NEWER_STANDARDS_FROM = 0x2a, // C++17, C++20 and C17
		NEWER_STANDARDS_TO = 0x2c,
	};
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11 || language == DW_LANG_C_plus_plus ||
	       language == DW_LANG_C_plus_plus_03 || language == DW_LANG_C_plus_plus_11 ||
	       language == DW_LANG_C_plus_plus_14 ||
	       (language >= NEWER_STANDARDS_FROM && language <= NEWER_STANDARDS_TO);
}

// Rust promises no convention, but passes single words and &str as C would.
static bool is_simple(const struct type *type)
{
	return type_is_word(type) || type->kind == TYPE_FLOAT || type->is_counted_string ||
	       !type->size;
}

static bool follows_convention(const struct description *description,
			       const struct function *function)
{
	Dwarf_Die die = description->die;
	if (symbol_is_altered(function->symbol) ||
	    die_number(&die, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
		return false;
	// Go's generic functions and Rust's closures have a parameter that DWARF may not list.
	if (description->language == DW_LANG_Go)
		return function->is_go && !strstr(function->symbol, "[go.shape.");
	if (is_c_family(description->language))
		return true;

	bool are_simple = description->language == DW_LANG_Rust &&
			  is_simple(function->result.type) && !strstr(function->name, "{closure");
	array_each(parameter, function->parameters)
		are_simple &= is_simple(parameter->type);
	return are_simple;
}

// Whether each piece that DWARF gives could be where the convention has it. The first statements of
// a function may have changed a parameter without any code, so by default only plain registers
// count.
static bool agree(const struct place *expected, const struct place *found, bool is_strict)
{
	for (unsigned i = 0; i < found->count; i++) {
		const struct piece *piece = &found->pieces[i];
		bool is_expected = !is_strict && (piece->kind == PIECE_CONSTANT ||
						  (piece->kind == PIECE_VALUE && piece->number));
		for (unsigned j = 0; j < expected->count; j++) {
			const struct piece *own = &expected->pieces[j];
			is_expected |= expected->is_reference ||
				       (own->kind == piece->kind && own->reg == piece->reg &&
					piece->offset - own->offset < own->size);
		}
		if (!is_expected)
			return false;
	}
	return true;
}

// The convention says where a parameter is at the entry, and DWARF often only where it goes later.
// But a function may have another convention, and clang changes the parameters of one whose every
// call it sees, without changing its name. Returns whether the convention holds.
static bool place_parameters(struct dwarf_functions *functions,
			     const struct description *description, struct function *function,
			     uint64_t offset)
{
	Dwarf_Die die = description->die, root = description->root;
	struct location_query query = { functions->code, &die, function->address + offset,
					.is_entry = !offset };
	query.is_past_prologue =
		offset && root.addr &&
		query.address >= source_lines_prologue_end(functions->source, &root, &die,
							   function->address);
	bool holds = !offset && follows_convention(description, function);
	bool may_differ = description->is_from_clang && function->is_local;
	OWNED_ARRAY ARRAY(struct place) found = { 0 };
	for (size_t i = 0; i < function->declared_count; i++) {
		Dwarf_Die *entry = &description->parameters.items[i];
		struct parameter *parameter = &function->parameters.items[i];
		array_push(&found, location_find(&query, entry, parameter->type->size));
		holds &= agree(&parameter->place, &found.items[i], may_differ) &&
			 (!may_differ || location_exists(entry));
		// Before version 18, it splits a 128-bit integer that does not fit the registers.
		holds &= !description->is_from_clang || parameter->type->kind != TYPE_INTEGER ||
			 type_is_word(parameter->type) ||
			 parameter->place.pieces->kind != PIECE_MEMORY;
		// Its callers may then pass anything at all.
		if (description->is_from_clang && !location_exists(entry))
			parameter->place = found.items[i];
		if (found.items[i].is_home)
			found.items[i] = (struct place){ .gap = GAP_ELSEWHERE };
	}
	for (size_t i = 0; i < function->parameters.count && !holds; i++)
		function->parameters.items[i].place =
			i < found.count ? found.items[i] : (struct place){ .gap = GAP_REMOVED };
	return holds;
}

static void judge_result(const struct description *description, struct function *function,
			 bool convention_holds)
{
	Dwarf_Die die = description->die;
	bool is_rust = description->language == DW_LANG_Rust;
	bool is_in_first_register = type_is_word(function->result.type) &&
				    (is_rust || is_c_family(description->language));
	if (!convention_holds && !is_in_first_register && !function->is_go)
		function->result.place =
			(struct place){ .gap = "is returned in a way that is not described" };
	bool may_be_optimised = is_rust || die_flag(&die, DW_AT_call_all_calls) ||
				die_flag(&die, DW_AT_GNU_all_call_sites);
	function->may_drop_result =
		symbol_is_altered(function->symbol) ||
		(description->is_from_clang && function->is_local && may_be_optimised);
}

bool dwarf_functions_declare(struct dwarf_functions *functions, struct function *function,
			     uint64_t offset)
{
	CLEANUP(description_deinit) struct description description = { 0 };
	if (!functions || !describe(functions, function->address, &description))
		return false;

	function->is_typed = true;
	function->is_variadic = describe_parameters(&description);
	function->result.type = dwarf_types_of(functions->types, &description.die);
	if (description.language == DW_LANG_Go)
		declare_go_results(functions, &description, function);
	array_each(die, description.parameters) {
		struct parameter parameter = {
			.name = dwarf_diename(die) ? string_copy(dwarf_diename(die)) : NULL,
			.type = type_load(dwarf_types_of(functions->types, die))
		};
		array_push(&function->parameters, parameter);
	}
	function_complete(function, functions->pool);
	convention_place(function);
	judge_result(&description, function,
		     place_parameters(functions, &description, function, offset));
	if (map_get(&functions->inlined, description.origin.addr))
		function->remark =
			"is also inlined into some callers, and those calls are not seen";
	return true;
}
