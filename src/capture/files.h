// Turns reports of mappings into objects, opening each file once, as soon as it is seen, and only
// if it is the very file that was mapped.
#pragma once

#include "base/mapping_report.h"
#include "capture/events.h"

struct files;

struct files *files_create(void);
void files_destroy(struct files *files);

// Adds the mapping to the process's address space.
void files_map(struct files *files, struct process *process, const struct mapping_report *report);

// Gives a forked child its own copy of its parent's generated code, which it may go on to change.
void files_inherit_generated_code(struct files *files, struct process *child,
				  const struct process *parent);

// Notes the process's mount namespace, so that its files can be found after it has gone, and tries
// again to open those that could not be.
void files_enter_namespace(struct files *files, struct process *process, uint32_t mount_namespace);

// Closes what nothing has used since the last call.
void files_trim(struct files *files);
