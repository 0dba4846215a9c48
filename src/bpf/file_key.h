// SPDX-License-Identifier: MIT OR GPL-2.0-only
#pragma once

#include "bpf/kernel.h"
#include "bpf/records.h"

static __always_inline uint64_t inode_change_ns(struct inode *inode)
{
	const uint64_t second = 1000000000;
	struct inode___6_6 *inode_6_6 = (void *)inode;
	struct inode___5_10 *inode_5_10 = (void *)inode;

	if (bpf_core_field_exists(inode->i_ctime_sec)) {
		// The top bit of the nanoseconds only says that someone has looked at them.
		uint32_t nanoseconds = BPF_CORE_READ(inode, i_ctime_nsec) & ~(1U << 31);
		return BPF_CORE_READ(inode, i_ctime_sec) * second + nanoseconds;
	}
	if (bpf_core_field_exists(inode_6_6->__i_ctime))
		return BPF_CORE_READ(inode_6_6, __i_ctime.tv_sec) * second +
		       BPF_CORE_READ(inode_6_6, __i_ctime.tv_nsec);
	return BPF_CORE_READ(inode_5_10, i_ctime.tv_sec) * second +
	       BPF_CORE_READ(inode_5_10, i_ctime.tv_nsec);
}

// Names a file's contents: rewriting the file in place gives it another key.
static __always_inline void file_key_read(struct file *file, struct file_key *key)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	key->inode = BPF_CORE_READ(inode, i_ino);
	key->size = BPF_CORE_READ(inode, i_size);
	key->change_ns = inode_change_ns(inode);
	key->device = BPF_CORE_READ(inode, i_sb, s_dev);
	key->generation = BPF_CORE_READ(inode, i_generation);
}
