// A call tree: the stacks of a profile, merged by function name, as a flame graph shows them.
//
// The root is "all", its children are programs, and below each are its calls from the outermost
// inward. An inlined call has a node of its own. A stack that could not be unwound to its root
// hangs under a node that gives the reason.
#pragma once

#include "analysis/profile.h"
#include "base/map.h"

enum label_kind {
	LABEL_ALL,
	LABEL_PROGRAM,
	LABEL_INCOMPLETE, // stands for the frames that a walk did not reach; its name is the reason
	LABEL_MARK, // the "--" between a wait and its waker, or what that waker was
	LABEL_USER,
	LABEL_INLINED,
	LABEL_KERNEL,
	LABEL_JIT,
};

// The strings are interned by the profile, so labels can be compared and hashed as bytes.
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
	// The innermost interpreted or generated function from it upward, or else its program.
	uint32_t origin;
	uint64_t self, total; // see metric_measure()
};
DEFINE_ARRAY(call_node_array, struct call_node);

struct call_tree {
	MAP(struct { struct label key; }) labels; // a label's position here is its number
	struct call_node_array nodes; // the first is the root
	MAP(struct call_edge) edges; // to each node that does not directly follow its parent
	// Only if it counts sites: for each node, the source file that it has in the commonest
	// stack through it, or "".
	struct text_array files;
	ARRAY(uint32_t) entry_nodes; // where each entry of the profile ends
	bool counts_sites; // a stack counts towards its site (call_site.h), as for waits and calls
	bool ends_in_callee; // as in `struct metric`
};

// To build a tree without a profile: create it empty, add nodes and set their `self`, and call
// call_tree_finish(), again after any further additions. The strings of labels must be interned,
// and outlive the tree.
struct call_tree *call_tree_create_empty(void);
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, struct label label);
void call_tree_finish(struct call_tree *tree);

// The profile must outlive the tree, to which no more nodes can be added.
struct call_tree *call_tree_create(const struct profile *profile);
void call_tree_destroy(struct call_tree *tree);
DEFINE_OWNED(struct call_tree *, call_tree_destroy)

// Goes through the nodes with each before its children. Returns 0 after the last.
uint32_t call_tree_next(const struct call_tree *tree, uint32_t node);

static inline const struct label *call_tree_label(const struct call_tree *tree, uint32_t node)
{
	return &tree->labels.items[tree->nodes.items[node].label].key;
}

// The kind of a frame's line, where 0 is the function itself.
enum label_kind label_kind_of(const struct profile *profile, const struct profile_frame *frame,
			      size_t inline_depth);

const char *label_kind_name(enum label_kind kind);

// The label as printable text, which the caller frees.
char *label_text(const struct label *label);
