// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Gives a file an id that changes when its contents do.
//
// A device and an inode number are not enough. The subvolumes of btrfs share a device and repeat
// inode numbers, a deleted inode's number is soon used again, and a file can be rewritten in place.
// So the id is a digest of the inode's address in the kernel, with its number, generation, size and
// time.
#pragma once

#include "bpf/digest.h"
#include "bpf/kernel.h"

// Reads an inode's `ctime` or `mtime`, wherever this kernel has it. The top bit of the nanoseconds
// is a flag, which says that the time has been queried, so it is masked off.
#define INODE_TIME_NS(inode, time)                                                         \
	({                                                                                 \
		struct inode___6_6 *renamed = (void *)(inode);                             \
		struct inode___5_10 *oldest = (void *)(inode);                             \
		uint64_t seconds, nanoseconds;                                             \
		if (bpf_core_field_exists((inode)->i_##time##_sec)) {                      \
			seconds = BPF_CORE_READ(inode, i_##time##_sec);                    \
			nanoseconds = BPF_CORE_READ(inode, i_##time##_nsec) & ~(1U << 31); \
		} else if (bpf_core_field_exists(renamed->__i_##time)) {                   \
			seconds = BPF_CORE_READ(renamed, __i_##time.tv_sec);               \
			nanoseconds = BPF_CORE_READ(renamed, __i_##time.tv_nsec);          \
		} else {                                                                   \
			seconds = BPF_CORE_READ(oldest, i_##time.tv_sec);                  \
			nanoseconds = BPF_CORE_READ(oldest, i_##time.tv_nsec);             \
		}                                                                          \
		seconds * 1000000000 + nanoseconds;                                        \
	})

static __always_inline uint64_t inode_digest(struct inode *inode, uint64_t time_ns)
{
	uint64_t digest = digest_add(digest_add(0, (uint64_t)inode), time_ns);
	digest = digest_add(digest, BPF_CORE_READ(inode, i_ino));
	digest = digest_add(digest, BPF_CORE_READ(inode, i_size));
	return digest_add(digest, BPF_CORE_READ(inode, i_generation));
}

// Changes whenever the contents may have, and so also with chmod, rename and unlink.
uint64_t file_id(uint64_t inode_address);

// Stays the same through chmod, rename and unlink. The price is that it also misses an overwrite by
// `cp -p` with a file of the same size and time.
static __always_inline uint64_t file_loose_id(struct inode *inode)
{
	return ~inode_digest(inode, INODE_TIME_NS(inode, mtime));
}
