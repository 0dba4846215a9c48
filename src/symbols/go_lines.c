#include "symbols/go_lines.h"

#include "base/memory.h"

struct source_line_array go_lines_find(struct go_table *table, uint64_t address)
{
	struct go_function function;
	if (!go_table_find(table, address, &function) || !function.values[GO_LINE])
		return (struct source_line_array){ 0 };

	// From the innermost call outward.
	struct source_line_array lines = { 0 };
	const char *callee;
	do {
		int32_t file = go_value_at(table, &function, GO_FILE, address),
			line = go_value_at(table, &function, GO_LINE, address),
			call = go_value_at(table, &function, GO_INLINED_CALL, address);
		callee = lines.count < SCOPE_DEPTH_LIMIT - 1
				 ? go_table_inlined(table, &function, call, &address)
				 : NULL;
		// The line is then in a callee that has no name, and would be wrong for the
		// function.
		if (call >= 0 && go_table_lacks_inlined_calls(table))
			return lines;
		array_push(&lines, (struct source_line){ callee ?: function.name,
							 go_table_file(table, &function, file),
							 line > 0 ? line : 0 });
	} while (callee);

	for (size_t i = 0, j = lines.count - 1; i < j; i++, j--)
		SWAP(lines.items[i], lines.items[j]);
	return lines;
}
