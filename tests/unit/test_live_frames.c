// The public frames and branches of a capture, from a made-up sample of this program's own code.
#include "unit.h"

#include "base/procfs.h"
#include "library/live_frames.h"

#define UNMAPPED 0x1000

static volatile int work;

__attribute__((noinline)) static void first_function(void)
{
	work = 1;
}

__attribute__((noinline)) static void second_function(void)
{
	work = 2;
}

static void map_own_code(void *context, const struct mapping_report *report)
{
	OWNED(object_release) struct object *object = NULL;
	if (report->start <= (uintptr_t)first_function && (uintptr_t)first_function < report->end) {
		assert_null(object_open(report->path, &object));
		address_space_add(context, (struct mapping){ report->start, report->end,
							     report->file_offset, object });
	}
}

static void assert_own_code(const struct ember_frame *frame, const char *function,
			    uintptr_t address)
{
	assert_string_equal(frame->function, function);
	assert_true(frame->is_named);
	assert_int_equal(frame->address, address);

	unsigned char bytes[8];
	OWNED(fclose) FILE *file = fopen(frame->path, "re");
	assert_non_null(file);
	assert_int_equal(fseek(file, (long)frame->file_offset, SEEK_SET), 0);
	assert_int_equal(fread(bytes, sizeof(bytes), 1, file), 1);
	assert_memory_equal(bytes, (const void *)address, sizeof(bytes));
}

TEST(frames_and_branches_say_where_they_are)
{
	uintptr_t first = (uintptr_t)first_function, second = (uintptr_t)second_function;
	struct script_frames *scripts = script_frames_create();
	const uint64_t stack[] = {
		first | FRAME_EXACT,
		script_frames_add(scripts, (struct script_frame){ "parse", "/app/main.py", 12 }),
		second + 1,
		UNMAPPED,
	};
	const struct branch branches[] = { { first, second, 7, true },
					   { UNMAPPED, first, 0, false } };
	struct sample sample = { .script_frames = scripts,
				 .outcome = WALK_COMPLETE,
				 .user_frames = stack,
				 .user_depth = COUNT_OF(stack),
				 .branches = branches,
				 .branch_count = COUNT_OF(branches) };
	procfs_each_code_mapping(getpid(), map_own_code, &sample.space);
	struct live_frames *namer = live_frames_create(NULL);

	struct named_sample named = live_frames_name(namer, &sample, false);
	const struct ember_frame *const *frames = named.stack.frames;
	assert_int_equal(named.stack.depth, 4);
	assert_own_code(frames[0], "first_function", first);
	assert_false(frames[0]->is_return);
	assert_int_equal(frames[1]->kind, EMBER_FRAME_JIT);
	assert_string_equal(frames[1]->function, "parse");
	assert_string_equal(frames[1]->source_file, "/app/main.py");
	assert_int_equal(frames[1]->line, 12);
	assert_int_equal(frames[1]->address, 0);
	assert_own_code(frames[2], "second_function", second + 1);
	assert_true(frames[2]->is_return);
	assert_int_equal(frames[3]->address, UNMAPPED);
	assert_null(frames[3]->path);
	assert_false(frames[3]->is_named);

	assert_int_equal(named.branch_count, 2);
	assert_own_code(named.branches[0]->from, "first_function", first);
	assert_own_code(named.branches[0]->to, "second_function", second);
	assert_int_equal(named.branches[0]->cycles, 7);
	assert_true(named.branches[0]->mispredicted);
	assert_int_equal(named.branches[1]->from->address, UNMAPPED);
	assert_own_code(named.branches[1]->to, "first_function", first);

	// Nothing is left over for the next sample.
	named = live_frames_name(namer, &(struct sample){ .outcome = WALK_KERNEL_ONLY }, false);
	assert_int_equal(named.stack.depth + named.branch_count, 0);
	assert_string_equal(named.stack.outcome, "kernel_only");

	live_frames_destroy(namer);
	address_space_release(sample.space);
	script_frames_destroy(scripts);
}

RUN_TESTS(CASE(frames_and_branches_say_where_they_are))
