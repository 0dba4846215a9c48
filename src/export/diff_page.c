#include "export/diff_page.h"

#include "base/embed.h"
#include "export/page.h"
#include "export/page_columns.h"

// In the list of embedded files in src/meson.build too.
#define DIFF_FILES(X)         \
	X(diff, changes, js)  \
	X(diff, graph, js)    \
	X(diff, headline, js) \
	X(diff, lists, js)    \
	X(diff, main, js)     \
	X(diff, page, css)    \
	X(diff, page, html)   \
	X(diff, stacks, js)   \
	X(diff, step, js)

DIFF_FILES(PAGE_EMBED)

struct content {
	const struct comparison *comparison;
	const json_t *findings, *wording;
};

static void put_stacks(const struct comparison *comparison, FILE *out)
{
	const struct call_tree *tree = comparison->tree;
	size_t count = tree->labels.count;
	fputs("\"labels\":{", out);
	COLUMN("name", count, json_write_text, tree->labels.items[i].key.name, ",");
	COLUMN("kind", count, put_text, label_kind_name(tree->labels.items[i].key.kind), "},");

	count = tree->nodes.count;
	fputs("\"nodes\":{", out);
	COLUMN("parent", count, put_number, tree->nodes.items[i].parent, ",");
	COLUMN("label", count, put_number, tree->nodes.items[i].label, ",");
	COLUMN("width", count, put_number, (int64_t)tree->nodes.items[i].total, ",");
	COLUMN("old", count, put_number, (int64_t)comparison->node_totals[SIDE_OLD].items[i], ",");
	COLUMN("new", count, put_number, (int64_t)comparison->node_totals[SIDE_NEW].items[i], "}");
}

static struct ember_error *write_data(const void *context, FILE *out)
{
	const struct content *content = context;
	struct change_array functions = content->comparison->functions;
	fputs("{\"findings\":", out);
	json_dumpf(content->findings, out, JSON_COMPACT);
	fputs(",\"wording\":", out);
	json_dumpf(content->wording, out, JSON_COMPACT);
	fputc(',', out);
	COLUMN("inKernel", functions.count, put_number, functions.items[i].is_in_kernel, ",");
	put_stacks(content->comparison, out);
	fputc('}', out);
	return NULL;
}

struct ember_error *diff_page_write(const struct comparison *comparison, const json_t *findings,
				    const json_t *wording, FILE *out)
{
	static const struct page_file files[] = { DIFF_FILES(PAGE_FILE) };
	return page_write(&(struct page){ files, COUNT_OF(files), "diff/main.js", write_data },
			  &(struct content){ comparison, findings, wording }, out);
}
