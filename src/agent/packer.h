// Turns the archive's older recordings into packs (recording/pack.h), from a thread of its own, so
// that the capture never waits for it.
//
// A pack is whole and on the disk before its recordings are removed, so a crash at any moment
// loses nothing. A recording that cannot be read is left as it is.
#pragma once

#include "agent/archive.h"

struct packer;

// The arguments must outlive it.
struct ember_error *packer_start(const struct agent_options *options, const struct user *user,
				 struct archive *archive, struct packer **ret);

// These two accept NULL. The first tells it that the archive has another interval.
void packer_wake(struct packer *packer);
void packer_destroy(struct packer *packer);
