// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The fields of kernel structures that the programs read. libbpf finds their offsets when it loads
// them, so only names and sizes matter. A `___suffix` marks another kernel's shape of a structure.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000
#define S_IFMT 0170000
#define S_IFIFO 0010000
#define SIGNAL_GROUP_EXIT 0x00000004
#define VM_EXEC 0x00000004
#define VM_HUGETLB 0x00400000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct xarray {
	void *xa_head;
};

struct xa_node {
	unsigned char shift;
	void *slots[64];
};

struct idr {
	struct xarray idr_rt;
};

struct pid_namespace {
	struct idr idr;
	struct ns_common ns;
};

struct mnt_namespace {
	struct ns_common ns;
};

struct timespec64 {
	int64_t tv_sec;
	long tv_nsec;
};

struct timens_offsets {
	struct timespec64 monotonic;
};

struct time_namespace {
	struct timens_offsets offsets;
};

struct nsproxy {
	struct mnt_namespace *mnt_ns;
	struct time_namespace *time_ns;
};

struct hlist_node {
	struct hlist_node *next;
};

struct hlist_head {
	struct hlist_node *first;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct hlist_head tasks[1];
	struct upid numbers[1];
};

typedef struct {
	int counter;
} atomic_t;

struct super_block {
	uint32_t s_dev;
	unsigned long s_magic;
	atomic_t s_active;
};

struct inode {
	unsigned short i_mode;
	struct super_block *i_sb;
	unsigned long i_ino;
	unsigned int i_nlink;
	int64_t i_size;
	uint32_t i_generation;
	int64_t i_ctime_sec, i_mtime_sec; // since Linux 6.11
	uint32_t i_ctime_nsec, i_mtime_nsec;
};

struct inode___6_6 {
	struct timespec64 __i_ctime, __i_mtime; // `__i_mtime` since Linux 6.7
};

struct inode___5_10 {
	struct timespec64 i_ctime, i_mtime;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	unsigned int f_mode;
};

struct backing_file {
	struct path user_path;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct qstr {
	uint32_t len;
	const unsigned char *name;
};

struct hlist_bl_node {
	struct hlist_bl_node **pprev;
};

struct dentry_operations {
	char *(*d_dname)(struct dentry *, char *, int);
};

struct dentry {
	struct hlist_bl_node d_hash;
	struct inode *d_inode;
	const struct dentry_operations *d_op;
	struct dentry *d_parent;
	struct qstr d_name;
	struct super_block *d_sb;
};

struct vfsmount {
	struct dentry *mnt_root;
	struct super_block *mnt_sb;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	struct mnt_namespace *mnt_ns;
};

struct fs_struct {
	struct path root;
	struct path pwd;
};

struct rb_node {
	struct rb_node *rb_right;
	struct rb_node *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct maple_tree {
	void *ma_root;
};

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	struct mm_struct *vm_mm;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file *vm_file;
	struct rb_node vm_rb; // before Linux 6.1
};

typedef struct {
	void *vdso;
} mm_context_t;

struct percpu_counter {
	int64_t count;
};

typedef struct {
	int64_t counter;
} atomic_long_t;

struct rw_semaphore {
	atomic_long_t count;
};

typedef struct seqcount {
	unsigned int sequence;
} seqcount_t;

struct mm_struct {
	struct maple_tree mm_mt; // since Linux 6.1
	struct rb_root mm_rb; // before it
	struct rw_semaphore mmap_lock;
	seqcount_t mm_lock_seq; // at first a plain number
	unsigned long start_code;
	unsigned long end_code;
	unsigned long start_data;
	unsigned long start_stack;
	unsigned long arg_start;
	unsigned long arg_end;
	unsigned long env_start;
	unsigned long env_end;
	unsigned long saved_auxv[2];
	struct file *exe_file;
	mm_context_t context;
	struct percpu_counter rss_stat[4];
};

struct mm_struct___6_4 {
	int mm_lock_seq;
};

struct mm_rss_stat {
	struct {
		int64_t counter;
	} count[4];
};

struct mm_struct___6_1 {
	struct mm_rss_stat rss_stat;
};

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	unsigned int flags;
	struct pid *pids[2];
	unsigned long maxrss;
	struct mm_struct *oom_mm;
};

struct sigaction {
	void *sa_handler;
};

struct k_sigaction {
	struct sigaction sa;
};

struct kernfs_node {
	uint64_t id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct rq {
	uint64_t clock, clock_task, clock_pelt;
	unsigned long lost_idle_time;
};

// The fields about throttling need CONFIG_CFS_BANDWIDTH.
struct cfs_rq {
	struct rq *rq;
	int throttle_count;
	uint64_t throttled_clock_self, throttled_clock_self_time; // since Linux 6.6
	uint64_t throttled_clock_pelt, throttled_clock_pelt_time; // since 5.19, and in later 5.10
};

struct cfs_rq___5_10 {
	uint64_t throttled_clock_task, throttled_clock_task_time;
};

struct cfs_bandwidth {
	int64_t period;
	uint64_t quota;
};

struct task_group {
	struct cgroup_subsys_state css;
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};

struct sched_entity {
	uint64_t sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	unsigned long long run_delay;
	unsigned long long last_queued;
};

struct task_io_accounting {
	uint64_t rchar;
	uint64_t wchar;
	uint64_t read_bytes;
	uint64_t write_bytes;
};

typedef struct {
	uint32_t val;
} kuid_t;

struct cred {
	kuid_t uid;
};

struct thread_info {
	unsigned long flags;
	uint32_t status; // x86
};

struct uprobe_task {
	unsigned long vaddr;
	unsigned long xol_vaddr;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state; // since Linux 5.14
	void *stack;
	unsigned int flags;
	struct sched_entity se;
	struct task_group *sched_task_group;
	struct sched_info sched_info;
	struct mm_struct *mm;
	int exit_code;
	unsigned int in_execve : 1;
	unsigned int in_iowait : 1;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct hlist_node pid_links[1];
	uint64_t utime;
	uint64_t stime;
	unsigned long nvcsw;
	unsigned long nivcsw;
	uint64_t start_time;
	unsigned long min_flt;
	unsigned long maj_flt;
	struct cred *real_cred;
	char comm[16];
	struct fs_struct *fs;
	struct files_struct *files;
	struct nsproxy *nsproxy;
	struct signal_struct *signal;
	unsigned long sas_ss_sp;
	size_t sas_ss_size;
	uint64_t self_exec_id;
	struct task_io_accounting ioac;
	struct css_set *cgroups;
	struct uprobe_task *utask; // if the kernel has uprobes
};

struct task_struct___5_10 {
	long state;
};

struct linux_binprm {
	const char *filename;
};

#pragma clang attribute pop

#define field_address(pointer, field) __builtin_preserve_access_index(&(pointer)->field)
#define field_offset(type, field) \
	__builtin_preserve_field_info(((type *)0)->field, BPF_FIELD_BYTE_OFFSET)
#define enclosing(pointer, type, field) ((type *)((char *)(pointer)-field_offset(type, field)))

static __always_inline struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

// Gives NULL for an address that cannot be read.
static __always_inline void *read_pointer(const void *address)
{
	void *pointer;
	bpf_probe_read_kernel(&pointer, sizeof(pointer), address);
	return pointer;
}

// Keeps the compiler from reasoning about `variable`, so that the bounds check which follows is
// made on the very register that the verifier then sees in use.
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))
