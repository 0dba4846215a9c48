// The running totals behind `top`: a live capture's samples, by process and stack, and its
// processes. To keep memory bounded, rare stacks are merged, and so are exited processes of the
// same program.
#pragma once

#include "analysis/call_tree.h"
#include "base/map.h"
#include "base/text_pool.h"
#include "model/events.h"
#include "model/namer.h"

#define RECENT_SECONDS 10

// One process, or the older ones of a program that have exited, merged.
struct tallied_process {
	uint64_t key; // its id
	uint32_t pid; // 0 if they are merged
	uint64_t count;
	char *name, *label, *command; // such as "cc1", "cc1 parser.c", and all the arguments
	int64_t start_ns, end_ns;
	int wait_status;
	bool oom_killed, is_gone;
	uint64_t cpu_ns; // from its samples while it runs, and then exact
};

// The samples of one stack in one process.
struct tallied_stack {
	struct tallied_key {
		uint64_t process, node;
	} key;
	uint64_t samples;
	int64_t last_second;
	uint32_t by_second[RECENT_SECONDS]; // a ring that ends at `last_second`
};
DEFINE_MAP(tallied_stack_map, struct tallied_stack);

struct tally {
	struct text_pool *names;
	struct call_tree *tree; // only its shape; the counts are in `stacks`
	struct tallied_stack_map stacks;
	MAP(struct tallied_process) processes;
	size_t gone_count; // processes that have gone since the last merge
	uint64_t rare_samples; // whose stacks were cut to save memory
};

struct tally *tally_create(void);
struct tally *tally_copy(const struct tally *tally);
void tally_destroy(struct tally *tally);

void tally_add_event(struct tally *tally, const struct event *event);
void tally_add_sample(struct tally *tally, struct namer *namer, const struct sample *sample);

uint64_t tallied_stack_recent(const struct tallied_stack *stack, int64_t now_ns);

// Such as "exit 2" or "running". The caller frees it.
char *process_state(int64_t end_ns, int wait_status, bool oom_killed);
