// The samples of a profile merged by name: all, then programs, then calls from the root.
#pragma once

#include "analysis/profile.h"

enum label_kind {
	LABEL_ALL,
	LABEL_PROGRAM,
	LABEL_INCOMPLETE, // stands for the frames that a walk did not reach; its name is the reason
	LABEL_USER,
	LABEL_INLINED,
	LABEL_KERNEL,
	LABEL_JIT,
};

// The strings are the profile's, so equal labels have equal bytes.
struct label {
	const char *name;
	const char *object; // the name of the file
	uint64_t kind; // enum label_kind
};

struct call_node {
	uint32_t label;
	uint32_t parent; // always a lower index
	uint32_t first_child, next_sibling; // in order of name; 0 if there is none
	uint32_t depth;
	uint64_t self, total; // see profile_measure()
};

struct call_tree {
	struct {
		struct label key;
	} * labels; // map, whose order numbers them
	struct call_node *nodes; // array; the first is the root
};

// The profile must outlive the tree.
struct call_tree *call_tree_create(const struct profile *profile);
void call_tree_destroy(struct call_tree *tree);
DEFINE_OWNED(struct call_tree *, call_tree_destroy)

// Goes through the nodes with each before its children. Returns 0 after the last.
uint32_t call_tree_next(const struct call_tree *tree, uint32_t node);

static inline const struct label *call_tree_label(const struct call_tree *tree, uint32_t node)
{
	return &tree->labels[tree->nodes[node].label].key;
}

// The label as printable text, which the caller frees.
char *label_text(const struct label *label);
