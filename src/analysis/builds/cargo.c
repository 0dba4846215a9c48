#include "analysis/builds/cargo.h"

#include "base/memory.h"

#define SCRIPT_PREFIX "build-script-"

// A script runs in its package's folder, and the package's crates are those that read from the
// `src` in there.
void cargo_add_dependencies(const struct process_tree *tree, const struct steps *steps,
			    const struct access_log *log, struct file_flow *flow)
{
	TEXT_MAP(PAIR(const char *, uint32_t)) scripts = { 0 };
	for (uint32_t step = (uint32_t)steps->all.count; step-- > COMMAND_STEP;) {
		uint32_t process = steps->all.items[step].process;
		if (strncmp(tree->nodes.items[process].name, SCRIPT_PREFIX,
			    strlen(SCRIPT_PREFIX)) == 0)
			map_set(&scripts, process_directory(tree, process), step);
	}

	OWNED(free) bool *is_linked = memory_zeroed(steps->all.count, sizeof(bool));
	array_each(input, ARRAY_IF(scripts.count, flow->inputs)) {
		OWNED(free) char *folder = string_copy(log->paths.items[input->path]);
		for (char *end; !is_linked[input->step] && (end = strrchr(folder, '/'));) {
			bool is_sources = strcmp(end, "/src") == 0;
			*end = '\0';
			uint32_t script = is_sources ? map_get(&scripts, folder) : 0;
			if (script && steps->all.items[script].end_ns <=
					      steps->all.items[input->step].start_ns) {
				array_push(&flow->dependencies,
					   (struct dependency){ .writer = script,
								.reader = input->step });
				is_linked[input->step] = true;
			}
		}
	}
	map_free(&scripts);
}
