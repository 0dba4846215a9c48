// The part of the report about the calls that probes saw.
#include "base/memory.h"
#include "display.h"
#include "report/report.h"

void report_print_probes(const struct report *report)
{
	if (!report->probes.count)
		return;
	display_heading("Probes (calls, their time in all, the longest)");
	for (size_t i = 0; i < SHOWN(report, report->probes); i++) {
		const struct probe_total *total = &report->probes.items[i];
		display_row("%10s %9s %9s  %s", display_count(total->calls).text,
			    total->returned ? display_duration(total->total_ns).text : "-",
			    total->returned ? display_duration(total->longest_ns).text : "-",
			    total->name);
	}
}
