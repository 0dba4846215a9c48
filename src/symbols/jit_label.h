// Takes apart the name that a runtime gave to generated code.
#pragma once

struct jit_label {
	char *function;
	char *file; // or NULL
	int line; // where the function begins, or 0
};

// Every tier of a function's code gets the same label.
struct jit_label jit_label_parse(const char *name);
void jit_label_deinit(struct jit_label *label);
