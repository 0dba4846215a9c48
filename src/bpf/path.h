// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Writes out a path by climbing from its last component towards the root. The names come out in
// that order, each with a NUL after it, and user space turns them round.
#pragma once

#include "bpf/kernel.h"

#define PATH_MAX_STEPS 256
#define NAME_SIZE 256

struct path_climb {
	struct dentry *dentry, *root_dentry;
	struct vfsmount *mount, *root_mount;
	uint64_t size; // of all that has been written
	bool is_whole;
};

// Prepares to climb from `path` to the root directory of `task`.
static __always_inline void path_climb_begin(struct path_climb *climb, struct path *path,
					     struct task_struct *task)
{
	struct fs_struct *fs = BPF_CORE_READ(task, fs);
	climb->dentry = BPF_CORE_READ(path, dentry);
	climb->mount = BPF_CORE_READ(path, mnt);
	climb->root_dentry = BPF_CORE_READ(fs, root.dentry);
	climb->root_mount = BPF_CORE_READ(fs, root.mnt);
	climb->is_whole = false;
}

// Writes the present name and moves to its directory. Returns false if there is none, or no room.
static __always_inline bool path_climb_directory(struct path_climb *climb, char *out,
						 uint64_t capacity)
{
	struct dentry *dentry = climb->dentry;
	uint64_t used = climb->size;
	climb->dentry = BPF_CORE_READ(dentry, d_parent);
	const unsigned char *name = BPF_CORE_READ(dentry, d_name.name);
	OPAQUE(used);
	if (used > capacity - NAME_SIZE)
		return false;
	long size = bpf_probe_read_kernel_str(out + used, NAME_SIZE, name);
	if (size <= 0)
		return false;
	climb->size += size;
	// A file that is in no directory, such as a memfd, is its own parent.
	climb->is_whole = climb->dentry == dentry;
	return !climb->is_whole;
}

// Stops at the root, or steps out of a mount. Returns false if the climb is at neither.
static __always_inline bool path_climb_mount(struct path_climb *climb)
{
	struct vfsmount *vfsmount = climb->mount;
	struct mount *mount = enclosing(vfsmount, struct mount, mnt);
	struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
	bool is_mount_root = climb->dentry == BPF_CORE_READ(vfsmount, mnt_root);

	if ((climb->dentry == climb->root_dentry && vfsmount == climb->root_mount) ||
	    (is_mount_root && parent == mount)) {
		climb->is_whole = true;
		return true;
	}
	if (is_mount_root) {
		climb->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		climb->mount = field_address(parent, mnt);
	}
	return is_mount_root;
}

// Takes one step, which may be out of a mount. Returns whether to go on.
static __always_inline bool path_climb_step(struct path_climb *climb, char *out, uint64_t capacity)
{
	return path_climb_mount(climb) ? !climb->is_whole
				       : path_climb_directory(climb, out, capacity);
}
