// Keeps hold of a recording that is about to be replaced, so that it can be put back. It is held by
// descriptors alone, so a kill leaves nothing behind.
#pragma once

#include "base/error.h"

struct earlier_recording;

// There need be no file at `path`.
struct earlier_recording *earlier_recording_hold(const char *path);
void earlier_recording_release(struct earlier_recording *earlier);
DEFINE_OWNED(struct earlier_recording *, earlier_recording_release)

// Leaves the path as it was found: with a copy of the recording and its logs, or with nothing.
struct ember_error *earlier_recording_put_back(const struct earlier_recording *earlier);
