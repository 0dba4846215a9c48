// Folded stacks, as flamegraph.pl reads them: a line for each stack, with its frames from the root
// joined by ";", and then its count.

#include <inttypes.h>

#include "analysis/call_tree.h"
#include "base/memory.h"
#include "export/export.h"

static char *folded_name(const struct label *label)
{
	static const char *const suffixes[] = {
		[LABEL_INLINED] = "_[i]", [LABEL_KERNEL] = "_[k]", [LABEL_JIT] = "_[j]"
	};
	OWNED(free) char *text = label_text(label);
	// The format has no way to escape its separator.
	for (char *separator = text; (separator = strchr(separator, ';'));)
		*separator = ':';
	return string_format("%s%s", text, suffixes[label->kind] ?: "");
}

struct ember_error *export_folded(const struct export_input *input, FILE *out)
{
	const struct profile *profile = input->profile;
	OWNED(call_tree_destroy) struct call_tree *tree = call_tree_create(profile);
	OWNED_ARRAY ARRAY(char *) names = { 0 };
	OWNED_ARRAY ARRAY(char *) path = { 0 };
	map_each(label, tree->labels)
		array_push(&names, folded_name(&label->key));

	for (uint32_t index = 0; (index = call_tree_next(tree, index));) {
		const struct call_node *node = &tree->nodes.items[index];
		array_resize(&path, node->depth);
		array_last(&path) = names.items[node->label];
		if (!node->self)
			continue;
		array_each(name, path) {
			if (name != path.items)
				fputc(';', out);
			fputs(*name, out);
		}
		fprintf(out, " %" PRIu64 "\n", node->self);
	}

	array_each(name, names)
		free(*name);
	return NULL;
}
