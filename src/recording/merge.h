// Joins the agent's successive intervals into one recording, in a temporary database.
//
// Each table is copied row by row, with its ids renumbered and its times shifted. What to do with
// each column is declared in tables.sql, so a new table needs no code here.
#pragma once

#include "recording/interval.h"

struct merger;

struct ember_error *merger_create(struct merger **ret);
// The same, into an empty store that stays the caller's. It ends with merger_hand_back().
struct merger *merger_create_in(struct store *store);
void merger_destroy(struct merger *merger);
DEFINE_OWNED(struct merger *, merger_destroy)

// They must come in order of time. A task that is in several becomes one.
void merger_add(struct merger *merger, const struct interval *interval);
size_t merger_count(const struct merger *merger);

// What a row of the interval that was added last has become. 0 stays 0.
uint32_t merger_new_id(const struct merger *merger, const char *table, uint64_t id);

// Counts intervals that had to be left out.
void merger_note_unreadable(struct merger *merger, size_t count, const char *reason);

// Adds to the `info` view.
void merger_note(struct merger *merger, const char *key, struct value value);

// `name` stands for it in messages.
struct ember_error *merger_finish(struct merger *merger, const char *name, struct reader **ret);

// Completes the rows, so that the caller can go on writing to its store.
void merger_hand_back(struct merger *merger);
