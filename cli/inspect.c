#include <errno.h>
#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"
#include "object/debug_file.h"
#include "options.h"
#include "symbols/source_lines.h"
#include "symbols/symbol_table.h"
#include "unwind/arch.h"
#include "unwind/cfi.h"
#include "unwind/symbolic.h"

struct table_summary {
	bool print_rows;
	struct unwind_rule last;
	size_t rows, unsupported;
	MAP(PAIR(struct unwind_rule, char *)) rules; // to their descriptions
};

static void add_row(void *context, uint64_t address, const struct unwind_rule *rule)
{
	struct table_summary *table = context;
	if (table->rows && memcmp(rule, &table->last, sizeof(*rule)) == 0)
		return;
	table->last = *rule;
	table->rows++;
	table->unsupported += rule->kind == RULE_UNSUPPORTED;
	if (!map_has(&table->rules, *rule))
		map_set(&table->rules, *rule, rule_describe(rule));
	if (table->print_rows)
		printf("  %#10" PRIx64 "  %s\n", address, map_get(&table->rules, *rule));
}

static struct table_summary walk_table(const struct object *object, const struct cfi *cfi,
				       bool print_rows, size_t *ret_rule_count)
{
	struct table_summary table = { .print_rows = print_rows };
	array_each(segment, object->segments)
		cfi_rows(cfi, segment->address, segment->address + segment->size,
			 &(struct row_sink){ .add = add_row, .context = &table });
	*ret_rule_count = table.rules.count;
	map_each(rule, table.rules)
		free(rule->value);
	map_free(&table.rules);
	return table;
}

static void print_table(struct object *object, bool print_rows)
{
	if (object->machine != arch_elf_machine) {
		puts("unwind table  none: the file is for another architecture");
		return;
	}
	OWNED(cfi_destroy) struct cfi *cfi = cfi_create(object);
	size_t rules;
	struct table_summary table = walk_table(object, cfi, false, &rules);
	printf("unwind rules  %zu functions in .eh_frame, %zu more in .debug_frame or Go's table\n",
	       cfi_function_count(cfi, true), cfi_function_count(cfi, false));
	if (cfi_damaged_count(cfi))
		printf("              %zu entries are damaged, and are ignored\n",
		       cfi_damaged_count(cfi));
	printf("unwind table  %zu rows (%zu unsupported), %zu distinct rules\n", table.rows,
	       table.unsupported, rules);
	if (print_rows)
		walk_table(object, cfi, true, &rules);
}

static void print_path(const char *label, const char *path)
{
	OWNED(free) char *printable = text_printable(path);
	printf("%-13s %s\n", label, printable);
}

static void print_symbols(struct object *object)
{
	static const char *const sources[] = {
#define X(constant, description) [constant] = (description),
		SYMBOL_SOURCES(X)
#undef X
	};
	CLEANUP(close_fd) int debug_fd = debug_file_open(object, OBJECT_TABLES);
	print_path("debug file", debug_file_path(object) ?: "none that matches");

	OWNED(symbol_table_destroy) struct symbol_table *table = symbol_table_create(object);
	const char *separator = "";
	printf("symbols       ");
	for (enum symbol_source source = 0; source < SYMBOL_SOURCE_COUNT; source++) {
		if (symbol_table_count(table, source)) {
			printf("%s%zu from %s", separator, symbol_table_count(table, source),
			       sources[source]);
			separator = ", ";
		}
	}
	puts(*separator ? "" : "none");
	enum source_lines_place lines = source_lines_find(object);
	printf("source lines  %s\n", lines == LINES_IN_FILE	    ? "DWARF in the file"
				     : lines == LINES_IN_DEBUG_FILE ? "DWARF in the debug file"
								    : "none");
}

// Recording works without section headers, but `inspect` should say that they are missing.
static struct ember_error *check_sections(const struct object *object)
{
	GElf_Ehdr header;
	OWNED(elf_end) Elf *elf = elf_open(object->fd);
	if (gelf_getehdr(elf, &header) && header.e_shoff &&
	    (header.e_shoff > object->size ||
	     (uint64_t)header.e_shnum * header.e_shentsize > object->size - header.e_shoff))
		return error_new(
			ENOEXEC,
			"cannot use %s: it is truncated before the end of its section headers; copy or build it again",
			object->path);
	return NULL;
}

static struct ember_error *inspect(const char *path, bool print_rows)
{
	OWNED(object_release) struct object *object = NULL;
	TRY(object_open(path, &object));
	TRY(check_sections(object));

	print_path("file", object->path);
	printf("build ID      %s\n", object->build_id ?: "none");
	printf("entry point   %#" PRIx64 "\n", object->entry_address);
	array_each(segment, object->segments)
		printf("code segment  %" PRIu64 " bytes at address %#" PRIx64
		       ", file offset %#" PRIx64 "\n",
		       segment->size, segment->address, segment->file_offset);
	print_symbols(object);
	print_table(object, print_rows);
	return NULL;
}

int command_inspect(const struct command *command, int argc, char **argv)
{
	bool summary_only = false;
	const struct option_spec specs[] = {
		{ 's', "summary", NULL, NULL, &summary_only,
		  "leave out the rows of the unwind table" },
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	options_expect(command, operands, 1, 1);
	return command_status(command, inspect(operands[0], !summary_only));
}
