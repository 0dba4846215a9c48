// The agent, which profiles continuously. It runs one capture, and cuts it into a recording for
// each interval.
//
// The recordings go into a folder (archive.h), where a thread packs the older ones (packer.h). A
// thread for each server sends them on from there (delivery.h), and an HTTP listener serves metrics
// and profiles on request (listener.h). The caller drives the capture by calling agent_poll(). An
// interval that cannot be written or delivered is counted, and does not stop the agent.
#pragma once

#include "agent/metrics.h"

struct agent;

// `options` must outlive it.
struct ember_error *agent_create(const struct agent_options *options, struct agent **ret);
void agent_destroy(struct agent *agent);

struct ember_error *agent_run(struct agent *agent, char *const argv[], pid_t *ret);

// Readable when agent_poll() has work to do.
int agent_fd(const struct agent *agent);

// Sets `*is_done` if the kill switch is set, or there is no command and every process that was
// named has exited.
struct ember_error *agent_poll(struct agent *agent, bool *is_done);

// Saves the last interval, and gives the backends a few seconds to take what is left.
void agent_finish(struct agent *agent);

struct agent_counts agent_counts(struct agent *agent);
