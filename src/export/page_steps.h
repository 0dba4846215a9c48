// A build's steps and their files, for the page: see web/viewer/build_graph.js.
#pragma once

#include <stdio.h>

#include "analysis/builds/build.h"

// Writes one JSON value, which is null unless the command was a build. `build` may be NULL.
void page_write_steps(const struct process_tree *tree, const struct build *build, FILE *out);
