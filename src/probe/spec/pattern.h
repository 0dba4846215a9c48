// Compiles the operand of a condition to a pattern, which bpf/match.h matches against fetched
// bytes.
//
// The kernel never has a socket address as text, so the pattern for one is of its structure. That
// of `127.*:80` is the family, the two bytes of the port, 127, and any three bytes.
#pragma once

#include "bpf/plan.h"

// Each fails if the text is too long, and the second also if it is not HOST[:PORT], /PATH or @NAME.
// With `is_glob`, a * may stand for a host, a port, or numbers of an IPv4 address.
bool pattern_of_string(const char *text, bool is_glob, struct pattern *ret);
bool pattern_of_address(const char *text, bool is_glob, struct pattern *ret);
