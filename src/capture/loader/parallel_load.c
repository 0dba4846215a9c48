#include "capture/loader/parallel_load.h"

#include <errno.h>
#include <sched.h>
#include <sys/resource.h>

#include "base/thread.h"

// Each copy holds a descriptor of every map, which a low limit leaves no room for.
#define DESCRIPTORS_LEAST 1024

// The programs that one copy of the object loads.
struct share {
	const struct bpf_object_skeleton *skeleton;
	const struct bpf_object_open_opts *options;
	ARRAY(struct bpf_program **) places; // in the skeleton
	struct bpf_object *copy;
	int result;
	pthread_t thread;
	bool has_thread;
};
DEFINE_ARRAY(share_array, struct share);

static bool has_several_cpus(void)
{
	cpu_set_t allowed;
	return sched_getaffinity(0, sizeof(allowed), &allowed) < 0 || CPU_COUNT(&allowed) > 1;
}

static bool has_spare_descriptors(void)
{
	struct rlimit limit;
	return getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur >= DESCRIPTORS_LEAST;
}

// Other types of program are told what they will attach to, which a copy would not know.
static bool can_move(const struct bpf_program *program)
{
	enum bpf_prog_type type = bpf_program__type(program);
	return bpf_program__autoload(program) &&
	       (type == BPF_PROG_TYPE_RAW_TRACEPOINT || type == BPF_PROG_TYPE_PERF_EVENT);
}

// The first share has all the programs that are not slow.
static struct share_array divide(const struct bpf_object_skeleton *skeleton,
				 const struct bpf_object_open_opts *options,
				 struct bpf_program_array slow)
{
	struct share_array shares = { 0 };
	const struct share empty = { .skeleton = skeleton, .options = options };
	array_push(&shares, empty);
	for (int i = 0; i < skeleton->prog_cnt; i++) {
		struct bpf_program **place = skeleton->progs[i].prog;
		if (!can_move(*place))
			continue;
		struct share *share = &shares.items[0];
		array_each(program, slow) {
			if (*program == *place) {
				array_push(&shares, empty);
				share = &array_last(&shares);
			}
		}
		array_push(&share->places, place);
	}
	return shares;
}

static int use_same_maps(struct bpf_object *copy, const struct bpf_object *original)
{
	const struct bpf_map *theirs = NULL;
	struct bpf_map *map;
	bpf_object__for_each_map(map, copy)
	{
		theirs = bpf_object__next_map(original, theirs);
		int result = bpf_map__autocreate(theirs)
				     ? bpf_map__reuse_fd(map, bpf_map__fd(theirs))
				     : bpf_map__set_autocreate(map, false);
		if (result < 0)
			return result;
	}
	return 0;
}

static struct bpf_program *twin_of(const struct share *share, const struct bpf_program *program)
{
	return bpf_object__find_program_by_name(share->copy, bpf_program__name(program));
}

static void *load_share(void *context)
{
	struct share *share = context;
	const struct bpf_object_skeleton *skeleton = share->skeleton;
	share->copy = bpf_object__open_mem(skeleton->data, skeleton->data_sz, share->options);
	share->result = share->copy ? use_same_maps(share->copy, *skeleton->obj) : -errno;
	if (share->result < 0)
		return NULL;

	struct bpf_program *program;
	bpf_object__for_each_program(program, share->copy)
		bpf_program__set_autoload(program, false);
	array_each(place, share->places) {
		program = twin_of(share, **place);
		bpf_program__set_autoload(program, true);
		bpf_program__set_autoattach(program, bpf_program__autoattach(**place));
		**place = program;
	}
	share->result = bpf_object__load(share->copy);
	return NULL;
}

static int load_shares(struct share_array shares, struct bpf_object_array *copies)
{
	for (size_t i = 1; i < shares.count; i++)
		shares.items[i].has_thread =
			thread_start(&shares.items[i].thread, load_share, &shares.items[i]);

	int result = 0;
	array_each(share, shares) {
		if (share->has_thread)
			pthread_join(share->thread, NULL);
		else
			load_share(share);
		array_push(copies, share->copy);
		result = result ?: share->result;
	}
	return result;
}

int parallel_load(struct bpf_object_skeleton *skeleton, const struct bpf_object_open_opts *options,
		  struct bpf_program_array slow, struct bpf_object_array *copies)
{
	OWNED_ARRAY struct share_array shares = divide(skeleton, options, slow);
	bool is_worthwhile = shares.count > 1 && has_several_cpus() && has_spare_descriptors();
	array_each(share, ARRAY_IF(is_worthwhile, shares))
		array_each(place, share->places)
			bpf_program__set_autoload(**place, false);

	int result = bpf_object__load_skeleton(skeleton);
	if (!result && is_worthwhile)
		result = load_shares(shares, copies);
	array_each(share, shares)
		array_free(&share->places);
	return result;
}

void parallel_load_close(struct bpf_object_array *copies)
{
	array_each(copy, *copies)
		bpf_object__close(*copy);
	array_free(copies);
}
