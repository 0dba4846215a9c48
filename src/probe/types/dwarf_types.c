#include "probe/types/dwarf_types.h"

#include <dwarf.h>
#include <string.h>

#include "base/memory.h"

// NOLINTBEGIN(misc-no-recursion): types are trees, and every descent counts its depth.

struct dwarf_types {
	struct source_lines *source;
	struct type_pointer_array *pool;
	MAP(PAIR(void *, struct type *)) by_entry;
	ARRAY(Dwarf_Die) records; // a type's id is an index
	// By qualified name. It is filled when a mere declaration is first met.
	TEXT_MAP(PAIR(const char *, Dwarf_Die)) definitions;
	bool has_definitions;
	unsigned loading; // how many types are being loaded, one for another
};

struct dwarf_types *dwarf_types_create(struct source_lines *source, struct type_pointer_array *pool)
{
	struct dwarf_types *types = NEW(struct dwarf_types);
	types->source = source;
	types->pool = pool;
	return types;
}

void dwarf_types_destroy(struct dwarf_types *types)
{
	if (!types)
		return;
	map_free(&types->by_entry);
	array_free(&types->records);
	map_free(&types->definitions);
	free(types);
}

uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? otherwise
										     : number;
}

bool die_flag(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	bool flag;
	return dwarf_formflag(dwarf_attr_integrate(die, name, &attribute), &flag) == 0 && flag;
}

bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *ret)
{
	Dwarf_Attribute attribute;
	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), ret);
}

static bool is_record(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static struct type *convert(struct dwarf_types *types, Dwarf_Die *die, unsigned depth);

static struct type *type_of(struct dwarf_types *types, Dwarf_Die *die, unsigned depth)
{
	Dwarf_Die type;
	return depth <= TYPE_DEPTH_LIMIT && die_follow(die, DW_AT_type, &type)
		       ? convert(types, &type, depth + 1)
		       : type_void(types->pool);
}

struct type *dwarf_types_of(struct dwarf_types *types, Dwarf_Die *die)
{
	return type_of(types, die, 0);
}

// Two definitions of one name that differ in size leave it undefined.
static void index_definitions(struct dwarf_types *types, Dwarf_Die *scope, const char *prefix,
			      unsigned depth)
{
	die_each_child(die, scope) {
		if (!dwarf_diename(&die) ||
		    (!is_record(&die) && dwarf_tag(&die) != DW_TAG_namespace))
			continue;
		OWNED(free) char *name = string_format("%s::%s", prefix, dwarf_diename(&die));
		if (is_record(&die) && !dwarf_hasattr(&die, DW_AT_declaration)) {
			ptrdiff_t known = map_position(&types->definitions, name);
			if (known < 0)
				map_set(&types->definitions, name, die);
			else if (dwarf_bytesize(&types->definitions.items[known].value) !=
				 dwarf_bytesize(&die))
				types->definitions.items[known].value.addr = NULL;
		}
		if (depth < TYPE_DEPTH_LIMIT)
			index_definitions(types, &die, name, depth + 1);
	}
}

// A file of split DWARF may have units of types besides its compilation unit.
static void index_units(struct dwarf_types *types, Dwarf *dwarf, bool may_be_split)
{
	Dwarf_Die root;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;) {
		Dwarf_Die entries =
			may_be_split ? split_units_resolve(source_lines_split(types->source), &root)
				     : root;
		if (entries.addr == root.addr)
			index_definitions(types, &root, "", 0);
		else
			index_units(types, dwarf_cu_getdwarf(entries.cu), false);
	}
}

// A unit that uses only pointers to a structure need not define it.
static bool find_definition(struct dwarf_types *types, Dwarf_Die *die)
{
	if (!types->has_definitions) {
		types->has_definitions = true;
		index_units(types, source_lines_dwarf(types->source), true);
	}

	OWNED(free) Dwarf_Die *scopes = NULL;
	OWNED(free) char *name = string_copy("");
	// The last scope is the unit.
	for (int i = dwarf_getscopes_die(die, &scopes) - 2; i >= 0; i--)
		string_append(&name, "::%s", dwarf_diename(&scopes[i]) ?: "");
	*die = map_get(&types->definitions, name);
	return die->addr;
}

static bool read_member(struct dwarf_types *types, Dwarf_Die *die, struct member *ret)
{
	// A static member is only declared, and a virtual base is found at run time.
	if ((dwarf_tag(die) != DW_TAG_member && dwarf_tag(die) != DW_TAG_inheritance) ||
	    dwarf_hasattr(die, DW_AT_declaration) || dwarf_hasattr(die, DW_AT_virtuality))
		return false;

	uint64_t offset = die_number(die, DW_AT_data_member_location, 0);
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;
	if (!offset &&
	    dwarf_getlocation(dwarf_attr(die, DW_AT_data_member_location, &attribute), &operations,
			      &count) == 0 &&
	    count == 1)
		offset = operations->number;

	*ret = (struct member){ dwarf_diename(die), dwarf_types_of(types, die),
				8 * offset + die_number(die, DW_AT_data_bit_offset, 0),
				(uint32_t)die_number(die, DW_AT_bit_size, 0) };
	// Before DWARF 4, bits were counted from the top of the storage unit.
	if (dwarf_hasattr(die, DW_AT_bit_offset))
		ret->bit_offset += 8 * die_number(die, DW_AT_byte_size, ret->type->size) -
				   die_number(die, DW_AT_bit_offset, 0) - ret->bit_size;
	return true;
}

// Whether a member function is a copy or move constructor. Further parameters may have defaults,
// which DWARF does not show.
static bool is_copying_constructor(Dwarf_Die *method, Dwarf_Die *record)
{
	const char *name = dwarf_diename(method) ?: "", *own = dwarf_diename(record) ?: "";
	if (strlen(name) != strcspn(own, "<") || strncmp(name, own, strlen(name)) != 0)
		return false;
	die_each_child(parameter, method) {
		Dwarf_Die type;
		if (dwarf_tag(&parameter) != DW_TAG_formal_parameter ||
		    die_flag(&parameter, DW_AT_artificial))
			continue;
		return die_follow(&parameter, DW_AT_type, &type) &&
		       dwarf_peel_type(&type, &type) == 0 &&
		       (dwarf_tag(&type) == DW_TAG_reference_type ||
			dwarf_tag(&type) == DW_TAG_rvalue_reference_type) &&
		       die_follow(&type, DW_AT_type, &type) && dwarf_peel_type(&type, &type) == 0 &&
		       strcmp(dwarf_diename(&type) ?: "", own) == 0;
	}
	return false;
}

// By the C++ ABI: it is virtual, has a destructor or a copying constructor of its own, or has only
// deleted ones.
static bool has_special_members(Dwarf_Die *record)
{
	bool has_deleted = false, has_trivial = false;
	die_each_child(die, record) {
		bool is_method = dwarf_tag(&die) == DW_TAG_subprogram;
		bool copies = is_method && is_copying_constructor(&die, record);
		bool is_deleted = die_flag(&die, DW_AT_deleted);
		bool is_own = !die_flag(&die, DW_AT_artificial) && !is_deleted &&
			      die_number(&die, DW_AT_defaulted, 0) != DW_DEFAULTED_in_class;
		if (dwarf_hasattr(&die, DW_AT_virtuality) ||
		    (is_own && (copies || (is_method && *(dwarf_diename(&die) ?: "") == '~'))))
			return true;
		has_deleted |= copies && is_deleted;
		has_trivial |= copies && !is_deleted;
	}
	return has_deleted && !has_trivial;
}

static void read_members(struct type *type, Dwarf_Die *record)
{
	type->size = die_number(record, DW_AT_byte_size, 0);
	// clang says how a class is passed; with gcc it follows from the rules of the C++ ABI.
	bool is_said = dwarf_hasattr(record, DW_AT_calling_convention);
	bool cannot_be_copied = !is_said && has_special_members(record);
	die_each_child(die, record) {
		struct member member;
		// Which variant a Rust enum holds is not worked out.
		type->is_complete &= dwarf_tag(&die) != DW_TAG_variant_part;
		if (!read_member(type->source, &die, &member))
			continue;
		array_push(&type->members, member);
		struct type *element = member.type;
		while (element->kind == TYPE_ARRAY)
			element = element->target;
		cannot_be_copied |= !is_said && type_load(element)->is_passed_by_reference;
	}
	type->is_passed_by_reference =
		is_said ? die_number(record, DW_AT_calling_convention, 0) == DW_CC_pass_by_reference
			: cannot_be_copied;
}

static void load_members(struct type *type)
{
	struct dwarf_types *types = type->source;
	Dwarf_Die record = types->records.items[type->id];
	type->is_complete =
		types->loading < TYPE_DEPTH_LIMIT &&
		(!dwarf_hasattr(&record, DW_AT_declaration) || find_definition(types, &record));
	types->loading++;
	if (type->is_complete)
		read_members(type, &record);
	if (!type->is_complete)
		type->load = NULL;
	types->loading--;
}

static void load_enumerators(struct type *type)
{
	struct dwarf_types *types = type->source;
	die_each_child(die, &types->records.items[type->id]) {
		struct enumerator enumerator = { dwarf_diename(&die),
						 die_number(&die, DW_AT_const_value, 0) };
		if (dwarf_tag(&die) == DW_TAG_enumerator && enumerator.name)
			array_push(&type->enumerators, enumerator);
	}
}

static struct type *convert_tagged(struct dwarf_types *types, Dwarf_Die *die, unsigned depth)
{
	int tag = dwarf_tag(die);
	bool is_enum = tag == DW_TAG_enumeration_type, is_union = tag == DW_TAG_union_type;
	const char *name = dwarf_diename(die) ?: "{...}";
	Dwarf_Die unit;
	int language = dwarf_srclang(dwarf_diecu(die, &unit, NULL, NULL));
	bool is_counted_string = strcmp(name, language == DW_LANG_Go ? "string" : "&str") == 0;
	const char *keyword = is_enum			 ? "enum "
			      : is_union		 ? "union "
			      : tag == DW_TAG_class_type ? ""
							 : "struct ";

	struct type *type = type_new(
		types->pool,
		is_enum	   ? TYPE_ENUM
		: is_union ? TYPE_UNION
			   : TYPE_STRUCT,
		die_number(die, DW_AT_byte_size, 0),
		string_format("%s%s",
			      language == DW_LANG_Go || language == DW_LANG_Rust ? "" : keyword,
			      name));
	type->alignment = (uint32_t)die_number(die, DW_AT_alignment, 0);
	type->is_counted_string = is_counted_string && type->size == 2 * sizeof(void *);
	type->is_go_interface = language == DW_LANG_Go && (strcmp(name, "runtime.iface") == 0 ||
							   strcmp(name, "runtime.eface") == 0);
	type->is_signed = is_enum && type_of(types, die, depth)->is_signed;
	type->load = is_enum ? load_enumerators : load_members;
	type->source = types;
	type->id = types->records.count;
	array_push(&types->records, *die);
	return type;
}

static struct type *convert_base(struct dwarf_types *types, Dwarf_Die *die)
{
	const char *name = dwarf_diename(die) ?: "?";
	uint64_t encoding = die_number(die, DW_AT_encoding, 0),
		 size = die_number(die, DW_AT_byte_size, 0);
	bool is_complex = encoding == DW_ATE_complex_float;
	enum type_kind kind = encoding == DW_ATE_boolean	       ? TYPE_BOOLEAN
			      : encoding == DW_ATE_float || is_complex ? TYPE_FLOAT
								       : TYPE_INTEGER;
	struct type *type = type_new(types->pool, size ? kind : TYPE_OPAQUE,
				     is_complex ? size / 2 : size, string_copy(name));
	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->is_character = size == 1 && strcmp(name, "char") == 0;
	type->is_long_double = kind == TYPE_FLOAT && type->size == 16 && !strstr(name, "128");
	return is_complex ? type_alias(types->pool, type_array(types->pool, type, 2),
				       string_copy(name))
			  : type;
}

static struct type *convert_array(struct dwarf_types *types, Dwarf_Die *die, unsigned depth)
{
	OWNED_ARRAY ARRAY(uint64_t) counts = { 0 };
	die_each_child(range, die)
		if (dwarf_tag(&range) == DW_TAG_subrange_type && counts.count < TYPE_DEPTH_LIMIT)
			array_push(
				&counts,
				die_number(&range, DW_AT_count,
					   die_number(&range, DW_AT_upper_bound, UINT64_MAX) + 1));

	struct type *type = type_of(types, die, depth);
	do
		type = type_array(types->pool, type, counts.count ? array_pop(&counts) : 0);
	while (counts.count);
	type->is_vector = die_flag(die, DW_AT_GNU_vector);
	return type;
}

static struct type *convert_new(struct dwarf_types *types, Dwarf_Die *die, unsigned depth)
{
	const char *name = dwarf_diename(die);
	struct type *type;
	switch (dwarf_tag(die)) {
	case DW_TAG_base_type:
		return convert_base(types, die);
	case DW_TAG_pointer_type:
		type = type_pointer(types->pool, type_of(types, die, depth));
		return name ? type_alias(types->pool, type, string_copy(name)) : type;
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		type = type_pointer(types->pool, type_of(types, die, depth));
		return type_alias(types->pool, type, type_declare(type->target, "&"));
	case DW_TAG_unspecified_type: // nullptr_t
		return type_pointer(types->pool, type_void(types->pool));
	case DW_TAG_array_type:
		return convert_array(types, die, depth);
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return convert_tagged(types, die, depth);
	case DW_TAG_typedef:
		type = type_of(types, die, depth);
		return type_alias(types->pool, type, string_copy(name ?: "?"));
	case DW_TAG_const_type:
		return type_const(types->pool, type_of(types, die, depth));
	case DW_TAG_volatile_type:
	case DW_TAG_restrict_type:
	case DW_TAG_atomic_type:
		return type_of(types, die, depth);
	case DW_TAG_subroutine_type:
		// In Go, a function's type is that of a pointer to it.
		type = type_new(types->pool, TYPE_OPAQUE, 0, string_copy("function"));
		return dwarf_hasattr(die, DW_AT_byte_size) ? type_pointer(types->pool, type) : type;
	default:
		return type_new(types->pool, TYPE_OPAQUE, 0, string_copy(name ?: "?"));
	}
}

static struct type *convert(struct dwarf_types *types, Dwarf_Die *die, unsigned depth)
{
	// With -fdebug-types-section, the definition is in a unit of its own.
	Dwarf_Attribute attribute;
	dwarf_formref_die(dwarf_attr(die, DW_AT_signature, &attribute), die);
	struct type *type = map_get(&types->by_entry, die->addr);
	if (!type) {
		type = convert_new(types, die, depth);
		map_set(&types->by_entry, die->addr, type);
	}
	return type;
}

// NOLINTEND(misc-no-recursion)
