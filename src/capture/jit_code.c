#include "capture/jit_code.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/procfs.h"
#include "object/open.h"

struct jit_names *jit_code_names(const struct process *process, int root)
{
	// A container's /tmp is unmounted when its last process ends.
	int directory = root == OWN_ROOT ? -1 : open_directory(root, "/tmp");
	return jit_names_create((struct jit_owner){
		.directory = directory < 0 ? -1 : detach_from_mount(directory, (pid_t)process->pid),
		// It has no map then, and one in our /tmp would be another's.
		.pid = directory < 0 && root != OWN_ROOT ? 0 : process->own_pid,
		.uid = process->uid ?: (uid_t)procfs_status((pid_t)process->pid, "Uid"),
		.start_ns = process->program_start_ns,
	});
}

bool jit_code_is_dump(const struct mapping_report *report)
{
	return report->inode && fnmatch("*/jit-[0-9]*.dump", report->path, 0) == 0;
}

void jit_code_open_dump(struct jit_names *names, int root, const struct mapping_report *report)
{
	struct stat status;
	CLEANUP(close_fd) int fd = open_regular(root, report->path);
	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == report->inode)
		jit_names_use_dump(names, detach_from_mount(take_fd(&fd), (pid_t)report->pid));
}

bool jit_code_may_be_in(const char *path)
{
	static const char *const patterns[] = { "/memfd:*", "/dev/zero*", "/SYSV*",
						"[[]anon_shmem:*" };
	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (fnmatch(patterns[i], path, 0) == 0)
			return true;
	return false;
}
