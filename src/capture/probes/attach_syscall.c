// Attaches syscall: probes. Two programs, on the raw tracepoints sys_enter and sys_exit, see every
// system call, and the first looks its number up in a table of probes.
#include "base/memory.h"
#include "capture/loader/standbys.h"
#include "capture/probes/links.h"
#include "capture/probes/site_attacher.h"

#include "skeleton.h"

static void configure(struct site_needs needs, struct skeleton *skeleton, struct probe_setup *setup)
{
	(void)setup;
	site_program_choose(skeleton->progs.on_syscall_entry, needs.site_count);
	site_program_choose(skeleton->progs.on_syscall_return, needs.sees_returns);
}

static struct ember_error *attach_all(const struct attach_context *context)
{
	struct skeleton *skeleton = context->skeleton;
	array_each(probe, context->probes->all)
		if ((*probe)->function->site == &syscall_site && probe_leads_site(*probe))
			skeleton->bss->syscall_probes[(*probe)->function->position] = (*probe)->id;

	CLEANUP(links_close) struct int_array links = { 0 };
	if (links_attach_program(&links, skeleton->progs.on_syscall_return, "sys_exit") ||
	    standby_attach(&links, skeleton, STANDBY_SYSCALL_RETURN) ||
	    links_attach_program(&links, skeleton->progs.on_syscall_entry, "sys_enter") ||
	    standby_attach(&links, skeleton, STANDBY_SYSCALL_ENTRY))
		return error_errno("cannot watch system calls");
	attachments_take_links(context->attachments, &links);
	return NULL;
}

const struct site_attacher syscall_attacher = {
	.configure = configure,
	.attach_all = attach_all,
};
