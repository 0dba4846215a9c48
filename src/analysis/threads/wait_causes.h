// Why threads waited.
#pragma once

#include "analysis/threads/thread_table.h"

// Adds the waits to the threads. `waits` is the selection's off-cpu profile.
void thread_table_add_waits(struct thread_table *table, const struct profile *waits);
