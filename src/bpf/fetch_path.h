// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Fetches the path of an open file, spelt as in /proc/PID/fd. The kernel allows bpf_d_path() in
// few kinds of probe.
//
// A path is found from its last name upwards, and a condition must be able to match it. So it is
// written backwards from the end of the fetch's room, and then moved to the front. Meanwhile,
// `text_at` says where it begins.
#pragma once

#include "bpf/path.h"
#include "bpf/tracer.h"

#define AT_FDCWD (-100)
#define ANON_INODE_FS_MAGIC 0x09041934
#define PID_FS_MAGIC 0x50494446
#define PIPEFS_MAGIC 0x50495045
#define SOCKFS_MAGIC 0x534f434b
#define DECIMAL_DIGITS 20

// Makes room in front of the text. If there is none, the fetch is unreadable.
static __always_inline uint8_t *path_extend(struct tracer *tracer, uint32_t size)
{
	tracer->text_at -= size;
	uint64_t at = tracer->call.size + sizeof(struct fetched) + tracer->text_at;
	OPAQUE(at);
	if (tracer->text_at <= STRING_LIMIT && at <= sizeof(tracer->call.data) - NAME_SIZE)
		return tracer->call.data + at;
	tracer->status = FETCH_UNREADABLE;
	return NULL;
}

#define PATH_PREPEND(tracer, text)                                      \
	({                                                              \
		uint8_t *room = path_extend(tracer, sizeof(text) - 1);  \
		if (room)                                               \
			__builtin_memcpy(room, text, sizeof(text) - 1); \
	})

static __always_inline void path_prepend_name(struct tracer *tracer, struct dentry *dentry)
{
	uint64_t size = BPF_CORE_READ(dentry, d_name.len);
	const unsigned char *name = BPF_CORE_READ(dentry, d_name.name);
	uint8_t *to = path_extend(tracer, size);
	OPAQUE(size);
	if (!to || size >= NAME_SIZE || bpf_probe_read_kernel(to, size, name))
		tracer->status = FETCH_UNREADABLE;
}

// Each of these two returns whether there is more to do.
__noinline int path_prepend_digit(uint32_t lane)
{
	struct tracer *tracer = tracer_get(lane);
	uint8_t *to = tracer ? path_extend(tracer, 1) : NULL;
	if (!to)
		return false;
	*to = '0' + tracer->value % 10;
	tracer->value /= 10;
	return tracer->value != 0;
}

__noinline int path_prepend_step(uint32_t lane)
{
	struct tracer *tracer = tracer_get(lane);
	if (!tracer || path_climb_mount(&tracer->climb))
		return tracer && !tracer->climb.is_whole;
	struct dentry *dentry = tracer->climb.dentry;
	path_prepend_name(tracer, dentry);
	PATH_PREPEND(tracer, "/");
	tracer->climb.dentry = BPF_CORE_READ(dentry, d_parent);
	return tracer->climb.dentry != dentry && tracer->status == FETCH_DONE;
}

// For a file that is in no directory, and so is its own parent.
static __always_inline void path_of_lone_file(uint32_t lane, struct tracer *tracer,
					      struct dentry *dentry)
{
	struct inode *inode = BPF_CORE_READ(dentry, d_inode);
	unsigned long magic = BPF_CORE_READ(inode, i_sb, s_magic);
	if (magic == SOCKFS_MAGIC || magic == PIPEFS_MAGIC) {
		tracer->value = BPF_CORE_READ(inode, i_ino);
		PATH_PREPEND(tracer, "]");
		for (int i = 0; i < DECIMAL_DIGITS && path_prepend_digit(lane); i++)
			;
		if (magic == SOCKFS_MAGIC)
			PATH_PREPEND(tracer, "socket:[");
		else
			PATH_PREPEND(tracer, "pipe:[");
	} else if (magic == PID_FS_MAGIC) {
		PATH_PREPEND(tracer, "anon_inode:[pidfd]");
	} else if (magic == ANON_INODE_FS_MAGIC) {
		path_prepend_name(tracer, dentry);
		PATH_PREPEND(tracer, "anon_inode:");
	} else if (!BPF_CORE_READ(inode, i_nlink)) {
		PATH_PREPEND(tracer, " (deleted)");
		path_prepend_name(tracer, dentry);
		PATH_PREPEND(tracer, "/");
	} else {
		tracer->status = FETCH_UNREADABLE;
	}
}

static __always_inline struct path *path_to_fetch(const struct tracer *tracer, bool is_file)
{
	struct task_struct *task = current_task();
	if (!is_file && (int)tracer->value == AT_FDCWD) {
		struct fs_struct *fs = BPF_CORE_READ(task, fs);
		return field_address(fs, pwd);
	}
	struct file *file = is_file ? (void *)tracer->value : task_file(task, tracer->value);
	return file ? field_address(file, f_path) : NULL;
}

// Leaves the path from `text_at` up to STRING_LIMIT, or else sets the status.
__noinline int path_fetch(uint32_t lane, int is_file)
{
	struct tracer *tracer = tracer_get(lane);
	if (!tracer)
		return 0;
	struct path_climb *climb = &tracer->climb;
	path_climb_begin(climb, path_to_fetch(tracer, is_file), current_task());
	tracer->text_at = STRING_LIMIT;

	struct dentry *dentry = climb->dentry;
	struct vfsmount *mount = climb->mount;
	bool has_parent = BPF_CORE_READ(dentry, d_parent) != dentry;
	if (!dentry || !mount) {
		tracer->status = FETCH_UNREADABLE;
	} else if (!has_parent && (dentry != BPF_CORE_READ(mount, mnt_root) ||
				   BPF_CORE_READ(dentry, d_op, d_dname))) {
		path_of_lone_file(lane, tracer, dentry);
	} else {
		if (has_parent && !BPF_CORE_READ(dentry, d_hash.pprev))
			PATH_PREPEND(tracer, " (deleted)");
		for (int i = 0; i < PATH_MAX_STEPS && path_prepend_step(lane); i++)
			;
		if (!climb->is_whole)
			tracer->status = FETCH_UNREADABLE;
		else if (tracer->text_at == STRING_LIMIT)
			PATH_PREPEND(tracer, "/");
	}
	return 0;
}
