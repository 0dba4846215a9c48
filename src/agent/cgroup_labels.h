// What a cgroup's path says of the service or container in it.
#pragma once

#include "agent/options.h"
#include "base/array.h"

struct cgroup_labeller;

// Kubernetes names its folders of logs after pods and containers. `pod_logs` must outlive this.
struct cgroup_labeller *cgroup_labeller_create(const char *pod_logs);
void cgroup_labeller_destroy(struct cgroup_labeller *labeller);

// They are valid until the next call.
struct label_pair_array cgroup_labeller_find(struct cgroup_labeller *labeller, const char *cgroup);
