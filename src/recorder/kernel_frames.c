#include "recorder/kernel_frames.h"

#include "base/memory.h"

uint32_t kernel_frames_add(struct kernel_frames *frames, struct frame_rows *rows, uint64_t address,
			   bool is_return)
{
	// Kernel addresses all have the top bit set, which leaves it free for this.
	uint64_t key = is_return ? address & ~FRAME_EXACT : address;
	uint32_t *id = id_map_place(&frames->ids, key);
	if (!*id) {
		*id = ++rows->last_frame;
		kernel_symbols_expect(frames->symbols, address - is_return);
		array_push(&frames->unnamed, (struct unnamed_frame){ *id, address, is_return });
	}
	return *id;
}

void kernel_frames_flush(struct kernel_frames *frames, struct frame_rows *rows)
{
	array_each(frame, frames->unnamed) {
		struct kernel_location location =
			kernel_symbols_find(frames->symbols, frame->address - frame->is_return);
		OWNED(free)
		char *key = string_format("%s%s", location.part, location.build_id ?: "");
		uint32_t row = map_get(&frames->parts, key);
		if (!row) {
			row = ++rows->last_object;
			map_set(&frames->parts, key, row);
			frame_rows_write_object(rows, row, "kernel", location.part,
						location.build_id, location.problem);
		}
		frame_rows_write_code(rows, frame->id, row, location.offset + frame->is_return,
				      frame->is_return, store_id(0), location.function);
	}
	array_clear(&frames->unnamed);
	if (kernel_symbols_check_modules(frames->symbols))
		id_map_clear(&frames->ids);
}

void kernel_frames_clear(struct kernel_frames *frames)
{
	id_map_clear(&frames->ids);
	array_free(&frames->unnamed);
	map_free(&frames->parts);
}
