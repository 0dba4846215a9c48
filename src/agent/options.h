// What an agent is to do.
#pragma once

#include "base/array.h"
#include "emberline.h"

// X(constant, name)
#define BACKENDS(X)                     \
	X(BACKEND_PYROSCOPE, pyroscope) \
	X(BACKEND_PARCA, parca)         \
	X(BACKEND_OTLP, otlp)

enum backend_kind {
#define X(constant, name) constant,
	BACKENDS(X)
#undef X
	// The number of kinds.
	BACKEND_COUNT,
};

struct label_pair {
	const char *name, *value;
};
DEFINE_ARRAY(label_pair_array, struct label_pair);

struct agent_options {
	struct ember_capture_options capture;
	int64_t interval_ns;
	uint64_t memory;
	const char *kill_switch;
	const char *listen; // or NULL

	const char *folder;
	bool folder_is_users; // and not root's
	uint64_t size_limit;
	int64_t age_limit_ns;
	bool never_packs;

	const char *urls[BACKEND_COUNT]; // NULL for one that is not used
	const char *token_file, *tenant, *ca_file; // any may be NULL
	struct label_pair_array labels;
	bool sends_commands;
	const char *pod_logs; // the folder that has pods/ and containers/

	// Is told of what an operator should know, from any thread.
	void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2)));
};
