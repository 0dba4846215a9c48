// Joins the agent's successive intervals into one recording, in a temporary database.
//
// Each table is copied row by row, with its ids renumbered and its times shifted. What to do with
// each column is declared in tables.sql, so a new table needs no code here.
#pragma once

#include "recording/interval.h"

struct merger;

struct ember_error *merger_create(struct merger **ret);
void merger_destroy(struct merger *merger);
DEFINE_OWNED(struct merger *, merger_destroy)

// They must come in order of time. A task that is in several becomes one.
void merger_add(struct merger *merger, const struct interval *interval);
size_t merger_count(const struct merger *merger);

// Counts intervals that had to be left out.
void merger_note_unreadable(struct merger *merger, size_t count, const char *reason);

// Adds to the `info` view.
void merger_note(struct merger *merger, const char *key, struct value value);

// `name` stands for it in messages.
struct ember_error *merger_finish(struct merger *merger, const char *name, struct reader **ret);
