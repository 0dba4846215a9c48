// Derives labels from a cgroup's path: its systemd unit, container id and Kubernetes pod. The names
// of pods and containers are taken from the kubelet's log folders, so no API is called.
#pragma once

#include "agent/options.h"
#include "base/array.h"

struct cgroup_labeller;

// Kubernetes names its folders of logs after pods and containers. `pod_logs` must outlive this.
struct cgroup_labeller *cgroup_labeller_create(const char *pod_logs);
void cgroup_labeller_destroy(struct cgroup_labeller *labeller);

// The labels are valid until the next call.
struct label_pair_array cgroup_labeller_find(struct cgroup_labeller *labeller, const char *cgroup);
