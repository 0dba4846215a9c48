// The page's probed calls.
#include "base/errno_names.h"
#include "export/page_columns.h"
#include "export/page_data.h"

// The kernel's own restart codes are the highest.
#define ERRNO_COUNT 532

static uint32_t add_stack(struct page_data *page, const struct timeline_call *call)
{
	if (!call->stack)
		return 0;
	uint32_t program = page_stacks_mark(&page->stacks, 0, call->program, LABEL_PROGRAM);
	return page_stacks_add(&page->stacks, program, page->input->profile, call->stack,
			       call->outcome);
}

void page_write_calls(struct page_data *page, FILE *out)
{
	struct timeline_call_array calls = page->input->timeline->calls;
	size_t count = calls.count < PAGE_CALL_LIMIT ? calls.count : PAGE_CALL_LIMIT;
	fprintf(out, "\"calls\":{\"leftOut\":%zu,", calls.count - count);
	COLUMN("errors", count ? ERRNO_COUNT : 0, put_text, errno_name((int)i) ?: "", ",");
	COLUMN("start", count, put_number, calls.items[i].start_ns, ",");
	COLUMN("duration", count, put_number, calls.items[i].duration_ns, ",");
	COLUMN("thread", count, put_number, calls.items[i].thread, ",");
	COLUMN("node", count, put_number, add_stack(page, &calls.items[i]), ",");
	COLUMN("probe", count, put_text, calls.items[i].probe, ",");
	COLUMN("note", count, put_text, calls.items[i].note, ",");
	// These must stay JSON, so it is the script that makes them printable.
	COLUMN("items", count, json_write_text, calls.items[i].items, "},");
}
