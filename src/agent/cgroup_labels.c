#include "agent/cgroup_labels.h"

#include <dirent.h>
#include <regex.h>

#include "base/memory.h"
#include "base/text_pool.h"

#define REMEMBERED_LIMIT 4096
#define GROUP_LIMIT 4

enum pattern {
	PATTERN_UNIT,
	PATTERN_CONTAINER,
	PATTERN_POD,
	PATTERN_COUNT,
};

// The greedy ".*" makes the innermost component match. With the systemd cgroup driver, the dashes
// in a pod's UID are underscores.
static const char *const patterns[PATTERN_COUNT] = {
	[PATTERN_UNIT] = "^.*/([^/]+\\.(service|scope))(/|$)",
	[PATTERN_CONTAINER] = "^.*[-/:]([0-9a-f]{64})(\\.scope)?(/|$)",
	[PATTERN_POD] = "kubepods.*pod([0-9a-f][-_0-9a-f]{31,35})",
};

struct labelled {
	const char *key;
	struct label_pair_array labels;
	unsigned tries_left; // for a pod whose logs were not there yet
};

struct cgroup_labeller {
	const char *pod_logs;
	regex_t expressions[PATTERN_COUNT];
	TEXT_MAP(struct labelled) by_cgroup;
	struct text_pool *texts;
};

struct cgroup_labeller *cgroup_labeller_create(const char *pod_logs)
{
	struct cgroup_labeller *labeller = NEW(struct cgroup_labeller);
	labeller->pod_logs = pod_logs;
	for (size_t i = 0; i < PATTERN_COUNT; i++)
		if (regcomp(&labeller->expressions[i], patterns[i], REG_EXTENDED) != 0)
			abort();
	return labeller;
}

static void forget(struct cgroup_labeller *labeller)
{
	map_each(entry, labeller->by_cgroup)
		array_free(&entry->labels);
	map_free(&labeller->by_cgroup);
	text_pool_destroy(TAKE(labeller->texts));
}

void cgroup_labeller_destroy(struct cgroup_labeller *labeller)
{
	if (!labeller)
		return;
	forget(labeller);
	for (size_t i = 0; i < PATTERN_COUNT; i++)
		regfree(&labeller->expressions[i]);
	free(labeller);
}

static char *match(const struct cgroup_labeller *labeller, enum pattern pattern, const char *cgroup)
{
	regmatch_t groups[GROUP_LIMIT];
	if (regexec(&labeller->expressions[pattern], cgroup, GROUP_LIMIT, groups, 0) != 0)
		return NULL;
	return string_format("%.*s", groups[1].rm_eo - groups[1].rm_so, cgroup + groups[1].rm_so);
}

// Finds an entry of the log folder whose name has that ending. Returns the rest of its name, or
// NULL.
static char *find_log(const struct cgroup_labeller *labeller, const char *folder,
		      const char *ending)
{
	OWNED(free) char *path = string_format("%s/%s", labeller->pod_logs, folder);
	OWNED(closedir) DIR *directory = opendir(path);
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		int length = (int)strlen(entry->d_name) - (int)strlen(ending);
		if (length > 0 && strcmp(entry->d_name + length, ending) == 0)
			return string_format("%.*s", length, entry->d_name);
	}
	return NULL;
}

static void add(struct cgroup_labeller *labeller, struct label_pair_array *labels, const char *name,
		const char *value)
{
	if (value && *value)
		array_push(labels,
			   (struct label_pair){ name, text_pool_add(&labeller->texts, value) });
}

// The logs are pods/NAMESPACE_POD_UID and containers/POD_NAMESPACE_CONTAINER-ID.log. Returns
// whether both were found.
static bool add_pod(struct cgroup_labeller *labeller, struct label_pair_array *labels, char *uid,
		    const char *container_id)
{
	for (char *underscore; (underscore = strchr(uid, '_'));)
		*underscore = '-';
	OWNED(free) char *pod_ending = string_format("_%s", uid);
	OWNED(free) char *container_ending = string_format("-%s.log", container_id ?: "");
	OWNED(free) char *pod_log = find_log(labeller, "pods", pod_ending);
	OWNED(free)
	char *container_log =
		container_id ? find_log(labeller, "containers", container_ending) : NULL;
	char *pod = pod_log, *container = container_log ? strrchr(container_log, '_') : NULL;
	add(labeller, labels, "pod_uid", uid);
	add(labeller, labels, "namespace", strsep(&pod, "_"));
	add(labeller, labels, "pod", pod);
	add(labeller, labels, "container", container ? container + 1 : NULL);
	return pod && container;
}

struct label_pair_array cgroup_labeller_find(struct cgroup_labeller *labeller, const char *cgroup)
{
	struct labelled *known = map_find(&labeller->by_cgroup, cgroup);
	if (known && !known->tries_left)
		return known->labels;
	struct labelled fresh = { (char *)cgroup, (struct label_pair_array){ 0 },
				  known ? known->tries_left - 1 : 2 };
	if (known)
		array_free(&known->labels);
	if (labeller->by_cgroup.count == REMEMBERED_LIMIT) {
		forget(labeller);
	}

	OWNED(free) char *unit = match(labeller, PATTERN_UNIT, cgroup);
	OWNED(free) char *container_id = match(labeller, PATTERN_CONTAINER, cgroup);
	OWNED(free) char *uid = match(labeller, PATTERN_POD, cgroup);
	add(labeller, &fresh.labels, "systemd_unit", unit);
	add(labeller, &fresh.labels, "container_id", container_id);
	if (!uid || add_pod(labeller, &fresh.labels, uid, container_id))
		fresh.tries_left = 0;
	known = map_find(&labeller->by_cgroup, cgroup);
	if (known)
		*known = (struct labelled){ known->key, fresh.labels, fresh.tries_left };
	else
		map_put(&labeller->by_cgroup, fresh);
	return fresh.labels;
}
