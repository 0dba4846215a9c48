// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Matches a fetched string against a glob, for the conditions of probes. The matcher takes one
// token a step and keeps its state in the lane, so that the verifier checks the step only once.
#pragma once

#include "bpf/tracer.h"

// Two nested loops of this length give enough steps for any pattern on any string.
#define MATCH_LOOP 1025

enum {
	AF_UNIX = 1,
	AF_INET = 2,
	AF_INET6 = 10,
	AF_NETLINK = 16
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); // set by user space
	__type(key, uint32_t);
	__type(value, struct pattern);
} patterns SEC(".maps");

static __always_inline bool token_takes(uint32_t token, uint8_t byte)
{
	if (token == TOKEN_IP_FAMILY)
		return byte == AF_INET || byte == AF_INET6;
	return token == TOKEN_ANY_BYTE || token == byte;
}

// Takes one token. On a mismatch, lets the last star take one more byte. Returns an `enum verdict`.
__noinline int match_token(uint32_t lane, uint32_t number)
{
	struct tracer *tracer = tracer_get(lane);
	struct pattern *pattern = bpf_map_lookup_elem(&patterns, &number);
	if (!tracer || !pattern)
		return VERDICT_FAIL;

	uint64_t at = tracer->call.size + sizeof(struct fetched) + tracer->text_at;
	OPAQUE(at);
	if (at >= sizeof(tracer->call.data))
		return VERDICT_FAIL;
	uint32_t token = pattern->tokens[tracer->token_at % PATTERN_SIZE];
	bool has_byte = tracer->text_at < tracer->filled;

	if (token == TOKEN_ANY_BYTES) {
		tracer->star_token_at = ++tracer->token_at;
		tracer->star_text_at = tracer->text_at;
	} else if (!has_byte) {
		// A string that was cut goes on, and only a final star can stand for the rest.
		bool is_whole = tracer->status != FETCH_CUT ||
				(tracer->token_at && tracer->star_token_at == tracer->token_at);
		return token == TOKEN_END && is_whole ? VERDICT_PASS : VERDICT_FAIL;
	} else if (token_takes(token, tracer->call.data[at])) {
		tracer->token_at++;
		tracer->text_at++;
	} else if (tracer->star_token_at) {
		tracer->token_at = tracer->star_token_at;
		tracer->text_at = ++tracer->star_text_at;
	} else {
		return VERDICT_FAIL;
	}
	return VERDICT_PENDING;
}

__noinline int match_tokens(uint32_t lane, uint32_t number)
{
	for (int i = 0; i < MATCH_LOOP; i++) {
		int verdict = match_token(lane, number);
		if (verdict != VERDICT_PENDING)
			return verdict;
	}
	return VERDICT_PENDING;
}

static __always_inline bool match(uint32_t lane, struct tracer *tracer, uint32_t number)
{
	tracer->text_at = tracer->token_at = tracer->star_token_at = 0;
	for (int i = 0; i < MATCH_LOOP; i++) {
		int verdict = match_tokens(lane, number);
		if (verdict != VERDICT_PENDING)
			return verdict == VERDICT_PASS;
	}
	return false;
}
