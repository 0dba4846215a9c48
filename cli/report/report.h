// What `report` finds in a recording, and the ways to print it.
#pragma once

#include "analysis/hot_spots.h"

struct report {
	struct reader *reader;
	struct profile *profile;
	struct call_tree *tree;
	struct hot_spots hot;
	size_t rows; // for each list
};

// How many items of an array to show.
#define SHOWN(report, array) (arrlenu(array) < (report)->rows ? arrlenu(array) : (report)->rows)

void report_print_summary(const struct report *report);
void report_print_samples(const struct report *report);
void report_print_json(const struct report *report);
