#include "unwind/guess.h"

#include "base/memory.h"
#include "unwind/arch.h"

DEFINE_ARRAY(unwind_rule_array, struct unwind_rule);

#define INSTRUCTION_LIMIT 4096
#define PATH_LIMIT 64
#define RULES_OF_A_KIND ((GUESS_LIMIT - 1) / 2)

struct search {
	const struct object *object;
	struct decoder *decoder;
	uint64_t window_offset;
	size_t window_size;
	uint8_t window[4096];
	ARRAY(struct code_path) pending;
	MAP(struct { uint64_t key; }) visited;
	// The rules found at returns, and those found at indirect jumps, which may be tail calls.
	struct unwind_rule_array returns, jumps;
};

static struct instruction execute(struct search *search, struct code_path *path)
{
	uint64_t address, offset = path->offset;
	if (search->visited.count == INSTRUCTION_LIMIT || map_has(&search->visited, offset) ||
	    !object_address(search->object, offset, &address))
		return (struct instruction){ .flow = FLOW_STOP };
	map_obtain(&search->visited, offset);

	if (offset < search->window_offset ||
	    offset + MAX_INSTRUCTION_SIZE > search->window_offset + search->window_size) {
		search->window_offset = offset;
		search->window_size =
			object_read(search->object, offset, search->window, sizeof(search->window));
	}
	size_t skipped = offset - search->window_offset;
	return arch_execute(search->decoder, search->window + skipped,
			    search->window_size - skipped, path);
}

static void add_rule(struct unwind_rule_array *rules, const struct code_path *path)
{
	struct unwind_rule rule = code_path_rule(*path);
	array_each(known, *rules)
		if (memcmp(known, &rule, sizeof(rule)) == 0)
			return;
	if (rule.kind == RULE_STEP && rules->count < RULES_OF_A_KIND)
		array_push(rules, rule);
}

static void follow(struct search *search, struct code_path path)
{
	for (;;) {
		struct instruction instruction = execute(search, &path);
		switch (instruction.flow) {
		case FLOW_NEXT:
			break;
		case FLOW_BRANCH:
			if (search->pending.count < PATH_LIMIT) {
				array_push(&search->pending, path);
				array_last(&search->pending).offset = instruction.target;
			}
			break;
		case FLOW_JUMP:
			path.offset = instruction.target;
			break;
		case FLOW_RETURN:
			add_rule(&search->returns, &path);
			return;
		case FLOW_INDIRECT_JUMP:
			for (unsigned words = 0; words <= instruction.extra_words; words++) {
				add_rule(&search->jumps, &path);
				path.registers[REGISTER_SP] =
					symbolic_plus(path.registers[REGISTER_SP], 8);
			}
			return;
		case FLOW_STOP:
			return;
		}
	}
}

size_t guess_rules(const struct object *object, uint64_t file_offset,
		   struct guess guesses[GUESS_LIMIT])
{
	guesses[0].basis = GUESS_CERTAIN;
	if (arch_known_rule(object, file_offset, &guesses[0].rule))
		return 1;

	struct search search = { .object = object, .decoder = arch_decoder_create() };
	array_push(&search.pending, code_path_at(file_offset));
	while (search.pending.count)
		follow(&search, array_pop(&search.pending));

	size_t count = 0;
	array_each(rule, search.returns)
		guesses[count++] = (struct guess){ .rule = *rule };
	array_each(rule, search.jumps)
		guesses[count++] = (struct guess){ .rule = *rule };

	// Last of all, suppose that the function keeps a frame pointer.
	struct code_path path = code_path_at(file_offset);
	for (unsigned slot = SLOT_SP; slot < SLOT_COUNT; slot++)
		if (slot_register(slot) != REGISTER_FP)
			path.registers[slot_register(slot)] = SYMBOLIC_UNKNOWN;
	if (arch_leave_frame(&path))
		guesses[count++] = (struct guess){ code_path_rule(path), GUESS_FRAME_POINTER };

	arch_decoder_destroy(search.decoder);
	array_free(&search.pending);
	map_free(&search.visited);
	array_free(&search.returns);
	array_free(&search.jumps);
	return count;
}
