// Stacks, and the interpreted frames in them, are kept for as long as they can be wanted.
#include "unit.h"

#include "capture/probes/held_stacks.h"
#include "runtime/script_frames.h"

// As the kernel makes them.
static uint64_t id_of(uint64_t count, unsigned lane)
{
	return count << 24 | lane;
}

TEST(latest_stack_of_a_quiet_lane_outlasts_the_old_ones_of_a_busy_lane)
{
	CLEANUP(held_stacks_deinit) struct held_stacks stacks = { .awaited_limit = 8 };
	struct sample sample = { .user_frames = &(uint64_t){ 0x1234 }, .user_depth = 1 };
	for (uint64_t count = 1000; count < 1015; count++)
		held_stacks_add(&stacks, id_of(count, 1), &sample);
	held_stacks_add(&stacks, id_of(1, 2), &sample);
	held_stacks_add(&stacks, id_of(1015, 1), &sample);

	assert_int_equal(held_stacks_find(&stacks, id_of(1, 2))->frames.items[0], 0x1234);
	assert_null(held_stacks_find(&stacks, id_of(1007, 1)));
	assert_non_null(held_stacks_find(&stacks, id_of(1008, 1)));
}

TEST(interpreted_frames_keep_their_names_however_many_there_have_been)
{
	struct script_frames *frames = script_frames_create();
	uint64_t first = script_frames_add(frames, (struct script_frame){ "first", "a.py", 1 });
	for (int64_t line = 1; line < 9LL * SCRIPT_GENERATION_SIZE; line++) {
		uint64_t frame =
			script_frames_add(frames, (struct script_frame){ "f", "b.py", line });
		assert_int_equal(script_frames_find(frames, frame)->line, line);
		if (line == SCRIPT_GENERATION_SIZE) {
			assert_false(script_frames_is_recent(frames, first));
			assert_false(script_frames_any_expired(frames, &first, 1));
			assert_string_equal(script_frames_find(frames, first)->function, "first");
		}
	}
	assert_true(script_frames_any_expired(frames, (uint64_t[]){ 0x1234, first }, 2));
	assert_string_equal(script_frames_find(frames, first)->function, "[interpreted]");
	assert_null(script_frames_find(frames, 0x1234 | FRAME_EXACT));

	uint64_t again = script_frames_add(frames, (struct script_frame){ "first", "a.py", 1 });
	assert_string_equal(script_frames_find(frames, again)->function, "first");
	script_frames_destroy(frames);
}

RUN_TESTS(CASE(latest_stack_of_a_quiet_lane_outlasts_the_old_ones_of_a_busy_lane),
	  CASE(interpreted_frames_keep_their_names_however_many_there_have_been))
