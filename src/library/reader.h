// The public reader: a recording, its tree of processes, and the part of it that is selected.
//
// The work is done in src/analysis, by the code that `emberline report` uses, so the two agree.
// reader.c opens and selects. The files beside it each put one kind of result into its public form:
// processes, stacks and findings. Each is made only when it is first asked for.
#pragma once

#include "analysis/selection.h"
#include "base/array.h"

#define FINDING_KIND_COUNT (EMBER_FINDING_WAITING_CLIENT + 1)

struct ember_reader {
	struct reader *recording;
	struct process_tree *tree;
	struct selection selection; // has been applied to the tree
	struct text_pool *texts; // owns the strings of the selection and of `processes`
	ARRAY(struct ember_source) sources;

	struct ember_process **processes; // one for each node of the tree; NULL until it is made
	bool has_findings;
	ARRAY(struct ember_finding) findings[FINDING_KIND_COUNT];
};

void reader_forget_processes(struct ember_reader *reader);
void reader_forget_findings(struct ember_reader *reader);
