// Joins the agent's recordings of successive intervals into one, in a temporary database.
//
// Each table is copied row by row, with its ids renumbered and its times shifted. What to do with
// each column is declared in tables.sql, so a new table needs no code here.
#pragma once

#include "base/memory.h"
#include "recording/reader.h"

struct merger;

struct ember_error *merger_create(struct merger **ret);
void merger_destroy(struct merger *merger);
DEFINE_OWNED(struct merger *, merger_destroy)

// They must come in order of time. A task that is in several becomes one.
struct ember_error *merger_add(struct merger *merger, struct reader *reader);
size_t merger_count(const struct merger *merger);

// Counts an interval that had to be left out.
void merger_note_unreadable(struct merger *merger, const char *reason);

// `name` stands for it in messages.
struct ember_error *merger_finish(struct merger *merger, const char *name, struct reader **ret);
