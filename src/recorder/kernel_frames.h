// Stores the kernel's frames. A frame gets its id at once, but its row is written only at the next
// flush, since naming it may need all of /proc/kallsyms, and samples must not wait for that.
#pragma once

#include "base/map.h"
#include "recorder/frame_rows.h"
#include "recorder/id_map.h"
#include "symbols/kernel.h"

struct unnamed_frame {
	uint32_t id;
	uint64_t address;
	bool is_return;
};

struct kernel_frames {
	struct kernel_symbols *symbols;
	struct id_map ids; // by address
	ARRAY(struct unnamed_frame) unnamed;
	TEXT_MAP(PAIR(const char *, uint32_t)) parts; // `object` rows, by name and build ID
};

// Returns the frame's id.
uint32_t kernel_frames_add(struct kernel_frames *frames, struct frame_rows *rows, uint64_t address,
			   bool is_return);
void kernel_frames_flush(struct kernel_frames *frames, struct frame_rows *rows);

// Forgets the rows, and keeps the symbols.
void kernel_frames_clear(struct kernel_frames *frames);
