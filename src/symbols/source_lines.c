#include "symbols/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>

#include "base/memory.h"
#include "object/debug_file.h"
#include "object/inflate.h"
#include "symbols/discarded_code.h"
#include "symbols/line_table.h"

DEFINE_ARRAY(source_query_pointer_array, struct source_query *);

struct source_lines {
	// The second of each is the file into which dwz moved what several files have in common.
	Elf *elf, *shared_elf;
	Dwarf *dwarf, *shared_dwarf;
	struct pointer_array buffers; // with sections of either
	const Elf_Data *line_section; // or NULL
	struct discarded_code *discarded;
	struct split_units *split;
};

// Consumes `fd`.
static bool has_dwarf(int fd)
{
	CLEANUP(close_fd) int own = fd;
	OWNED(elf_end) Elf *elf = elf_open(own);
	return elf_find_section(elf, ".debug_info") || elf_find_section(elf, ".zdebug_info");
}

enum source_lines_place source_lines_find(struct object *object)
{
	return has_dwarf(object_open_part(object, OBJECT_TABLES))  ? LINES_IN_FILE
	       : has_dwarf(debug_file_open(object, OBJECT_TABLES)) ? LINES_IN_DEBUG_FILE
								   : LINES_NOWHERE;
}

// Whether each string section ends with a NUL. libdw 0.188 would read past the end of one that does
// not. It has decompressed the sections by now.
static bool strings_have_ends(Elf *elf)
{
	static const char *const names[] = { ".debug_str", ".debug_line_str", ".zdebug_str",
					     ".zdebug_line_str" };
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const Elf_Data *data = elf_getdata(elf_find_section(elf, names[i]), NULL);
		if (data && data->d_buf && data->d_size && ((char *)data->d_buf)[data->d_size - 1])
			return false;
	}
	return true;
}

// libdw reads all the debug sections when it starts, so it has no more need of `fd`.
static struct ember_error *begin(int fd, struct pointer_array *buffers, Elf **elf, Dwarf **dwarf)
{
	uint64_t size = 0;
	*elf = elf_open(fd);
	for (Elf_Scn *section = NULL; *elf && (section = elf_nextscn(*elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || (header.sh_flags & SHF_ALLOC))
			continue;
		if (elf_section_size(section) > SECTION_SIZE_LIMIT - size)
			return error_new(EFBIG, "its debug information is larger than 1 GiB");
		size += elf_section_size(section);
	}
	inflate_sections(*elf, buffers);
	*dwarf = *elf ? dwarf_begin_elf(*elf, DWARF_C_READ, NULL) : NULL;
	if (*dwarf && !strings_have_ends(*elf))
		return error_new(ENOEXEC, "its debug information has a string without an end");
	return *dwarf ? NULL
		      : error_new(ENOEXEC, "its debug information cannot be read: %s",
				  dwarf_errmsg(-1));
}

// Opens the supplementary file that dwz made. Left to itself, libdw would open whatever path the
// untrusted file names.
static struct ember_error *open_shared(struct source_lines *lines, const struct object *object,
				       struct debuginfod *client)
{
	const char *name;
	const void *bytes;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(lines->dwarf, &name, &bytes);
	if (size <= 0)
		return NULL;

	OWNED(free) char *path = debug_shared_path(debug_file_path(object) ?: object->path, name);
	OWNED(free) char *build_id = build_id_format(bytes, (size_t)size);
	CLEANUP(close_fd) int fd = build_id ? debug_file_open_by_id(object, build_id, path) : -1;
	if (fd < 0)
		fd = debuginfod_fetch(client, build_id);
	if (fd < 0)
		return error_new(ENOENT, "its debug information needs %s, which is missing", path);

	TRY(begin(fd, &lines->buffers, &lines->shared_elf, &lines->shared_dwarf));
	elf_stop_reading(lines->shared_elf);
	dwarf_setalt(lines->dwarf, lines->shared_dwarf);
	return NULL;
}

struct ember_error *source_lines_open(struct object *object, struct debuginfod *client,
				      const struct user *user, struct source_lines **ret)
{
	*ret = NULL;
	enum source_lines_place place = source_lines_find(object);
	if (place == LINES_NOWHERE)
		return NULL;
	CLEANUP(close_fd)
	int fd =
		(place == LINES_IN_FILE ? object_open_part : debug_file_open)(object, OBJECT_WHOLE);
	if (fd < 0)
		return error_new(
			ENOENT,
			"its debug information could no longer be read; try emberline symbolize");

	OWNED(source_lines_close) struct source_lines *lines = NEW(struct source_lines);
	TRY(begin(fd, &lines->buffers, &lines->elf, &lines->dwarf));
	lines->line_section = elf_getdata(elf_find_section(lines->elf, ".debug_line")
						  ?: elf_find_section(lines->elf, ".zdebug_line"),
					  NULL);
	lines->discarded = discarded_code_create(lines->elf, lines->dwarf);
	elf_stop_reading(lines->elf);
	if (place == LINES_IN_FILE && !object_is_intact(object, fd))
		return NULL;
	close_fd(&fd);
	TRY(open_shared(lines, object, client));
	lines->split = split_units_create(object, user);
	*ret = TAKE(lines);
	return NULL;
}

void source_lines_close(struct source_lines *lines)
{
	if (!lines)
		return;
	split_units_destroy(lines->split);
	discarded_code_destroy(lines->discarded);
	dwarf_end(lines->dwarf);
	dwarf_end(lines->shared_dwarf);
	elf_end(lines->elf);
	elf_end(lines->shared_elf);
	array_each(buffer, lines->buffers)
		free(*buffer);
	array_free(&lines->buffers);
	free(lines);
}

Dwarf *source_lines_dwarf(const struct source_lines *lines)
{
	return lines->dwarf;
}

struct split_units *source_lines_split(const struct source_lines *lines)
{
	return lines->split;
}

bool source_lines_is_discarded(const struct source_lines *lines, Dwarf_Die *function)
{
	Dwarf_Addr base, start, end;
	for (ptrdiff_t next = 0; (next = dwarf_ranges(function, next, &base, &start, &end)) > 0;)
		if (end > start && !discarded_code_has(lines->discarded, start, end))
			return false;
	return true;
}

uint64_t source_lines_prologue_end(const struct source_lines *lines, Dwarf_Die *root,
				   Dwarf_Die *function, uint64_t start)
{
	// Where no row is marked, as with gcc, the function's second row is the first of its body.
	uint64_t marked = UINT64_MAX, second = UINT64_MAX;
	bool has_begun = false;
	struct line_table table = line_table_start(lines->line_section, root);
	while (line_table_next(&table)) {
		uint64_t address = table.row.address;
		if (address < start || dwarf_haspc(function, address) != 1)
			continue;
		if (table.row.ends_prologue && address < marked)
			marked = address;
		if (has_begun && address < second)
			second = address;
		has_begun = true;
	}
	return marked < UINT64_MAX ? marked : second;
}

struct unit {
	const struct source_lines *lines;
	struct source_query_array queries;
	Dwarf_Files *files;
	size_t file_count;
	// For each entry on the way to the present one: whether the function that it belongs to has
	// any of the queries.
	bool is_wanted[SCOPE_DEPTH_LIMIT];
};

// The index of the first query at or after an address.
static size_t first_query_from(struct source_query_array queries, uint64_t start)
{
	return start ? array_count_up_to(queries, address, start - 1) : 0;
}

// Returns the queries whose addresses `die` covers.
static struct source_query_pointer_array queries_within(Dwarf_Die *die,
							struct source_query_array queries)
{
	struct source_query_pointer_array found = { 0 };
	Dwarf_Addr base, start, end;
	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
		size_t i =
			address_is_discarded(start) ? SIZE_MAX : first_query_from(queries, start);
		for (; i < queries.count && queries.items[i].address < end; i++)
			if (found.count < queries.count)
				array_push(&found, &queries.items[i]);
	}
	return found;
}

static const char *function_name(Dwarf_Die *die)
{
	static const unsigned names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	Dwarf_Attribute attribute;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *name =
			dwarf_formstring(dwarf_attr_integrate(die, names[i], &attribute));
		// In C, a linkage name is an internal alias, such as glibc's __GI_memcpy.
		if (name && (names[i] == DW_AT_name || strncmp(name, "_Z", 2) == 0 ||
			     strncmp(name, "_R", 2) == 0))
			return name;
	}
	return NULL;
}

static const char *file_name(const struct unit *unit, uint64_t number)
{
	return number < unit->file_count ? dwarf_filesrc(unit->files, number, NULL, NULL) : NULL;
}

static void set_call_site(const struct unit *unit, Dwarf_Die *call, struct source_line *caller)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) == 0)
		caller->file = file_name(unit, number);
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0)
		caller->line = (int)number;
}

// Adds a function or an inlined call to the queries that it covers. Returns whether there are any.
static bool enter_function(const struct unit *unit, Dwarf_Die *die, bool is_inlined)
{
	OWNED_ARRAY struct source_query_pointer_array covered = queries_within(die, unit->queries);
	struct source_line entered = { .function = covered.count ? function_name(die) : NULL };
	array_each(each, covered) {
		struct source_query *query = *each;
		if (!is_inlined)
			array_clear(&query->lines);
		else if (query->lines.count && query->lines.count < SCOPE_DEPTH_LIMIT)
			set_call_site(unit, die, &array_last(&query->lines));
		else
			continue;
		array_push(&query->lines, entered);
	}
	return covered.count;
}

static bool may_hold_code(void *context, Dwarf_Die *die, int depth)
{
	struct unit *unit = context;
	bool *is_wanted = &unit->is_wanted[depth];
	*is_wanted = depth && unit->is_wanted[depth - 1];
	switch (dwarf_tag(die)) {
	case DW_TAG_inlined_subroutine:
		// Within discarded code, its addresses are small offsets that look like any others.
		return *is_wanted && enter_function(unit, die, true);
	case DW_TAG_subprogram:
		*is_wanted = !source_lines_is_discarded(unit->lines, die) &&
			     enter_function(unit, die, false);
		return true; // a lambda or a nested function lies outside its parent's addresses
	case DW_TAG_lexical_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		return true;
	default:
		return false;
	}
}

void source_each_entry(Dwarf_Die *root, bool (*visit)(void *context, Dwarf_Die *die, int depth),
		       void *context)
{
	Dwarf_Die path[SCOPE_DEPTH_LIMIT];
	int depth = dwarf_child(root, &path[0]) == 0 ? 0 : -1;
	while (depth >= 0) {
		if (visit(context, &path[depth], depth) && depth + 1 < SCOPE_DEPTH_LIMIT &&
		    dwarf_child(&path[depth], &path[depth + 1]) == 0) {
			depth++;
			continue;
		}
		while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]) != 0)
			depth--;
	}
}

// The line table gives the place within the innermost call.
static void set_innermost_lines(const struct unit *unit, Dwarf_Die *root)
{
	struct source_query_array queries = unit->queries;
	struct line_table table = line_table_start(unit->lines->line_section, root);
	while (line_table_next(&table)) {
		for (size_t i = first_query_from(queries, table.row.address);
		     i < queries.count && queries.items[i].address < table.end; i++) {
			struct source_line_array *lines = &queries.items[i].lines;
			if (!lines->count)
				array_push(lines, (struct source_line){});
			array_last(lines).file = file_name(unit, table.row.file);
			array_last(lines).line = (int)table.row.line;
		}
	}
}

static bool read_files(struct unit *unit, Dwarf_Die *root)
{
	uint8_t type = 0;
	dwarf_cu_info(root->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
	if (type != DW_UT_split_compile)
		return dwarf_getsrcfiles(root, &unit->files, &unit->file_count) == 0;

	// libdw has taken a skeleton for a split unit, and would give it the first unit's files.
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	return dwarf_formudata(dwarf_attr(root, DW_AT_stmt_list, &attribute), &offset) == 0 &&
	       dwarf_next_lines(unit->lines->dwarf, offset, &(Dwarf_Off){ 0 },
				&(Dwarf_CU *){ NULL }, &unit->files, &unit->file_count, NULL,
				NULL) == 0;
}

static void answer_unit(struct source_lines *lines, Dwarf_Die *root,
			struct source_query_array queries)
{
	OWNED_ARRAY struct source_query_pointer_array covered = queries_within(root, queries);
	if (!covered.count)
		return;

	struct unit unit = { .lines = lines, .queries = queries };
	if (!read_files(&unit, root))
		unit.file_count = 0;
	Dwarf_Die entries = split_units_resolve(lines->split, root);
	source_each_entry(&entries, may_hold_code, &unit);
	set_innermost_lines(&unit, root);
}

void source_lines_answer(struct source_lines *lines, struct source_query_array queries)
{
	// .debug_aranges would lead straight to a unit, but clang does not write it.
	Dwarf_Die root;
	uint8_t type;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(lines->dwarf, unit, &unit, NULL, &type, &root, NULL) == 0;)
		if (type == DW_UT_compile || split_unit_is_skeleton(&root))
			answer_unit(lines, &root, queries);
}
