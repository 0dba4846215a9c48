// What a cgroup's path says of the service or container in it.
#pragma once

#include "agent/options.h"

struct cgroup_labeller;

// Kubernetes names its folders of logs after pods and containers. `pod_logs` must outlive this.
struct cgroup_labeller *cgroup_labeller_create(const char *pod_logs);
void cgroup_labeller_destroy(struct cgroup_labeller *labeller);

// Returns an array, which is valid until the next call.
const struct label_pair *cgroup_labeller_find(struct cgroup_labeller *labeller, const char *cgroup);
