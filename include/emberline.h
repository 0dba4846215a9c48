// libemberline records which processes ran, where their CPU time went, and what their functions
// were called with. It has three kinds of handle:
//
//   a recorder   captures from the kernel, and writes a recording to a file
//   a capture    captures from the kernel, and calls your functions as things happen
//   a reader     opens a recording, and gives its processes, stacks and findings; it needs no root
//
// Errors. A function that can fail returns NULL on success, or an error that the caller destroys.
// The library never prints, exits or installs signal handlers. It aborts if memory runs out.
//
// Threads. Use each handle from one thread at a time; different handles may be used at once. A
// recorder or capture works only while you poll it. If you poll too seldom, its buffer fills, and
// what does not fit is counted as lost. One that takes stacks also starts a thread that reads
// programs' files, so the child of a fork must neither use it nor destroy it.
//
// Later versions. Any structure may gain members at its end. One that you fill begins with `size`:
// zero the structure, and set that to its sizeof. One that the library fills always comes by
// pointer, and lists of them are lists of pointers.
#ifndef EMBERLINE_H
#define EMBERLINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

// The library's version, such as "0.1.0".
const char *ember_version(void);

struct ember_error;

// One line that names the cause and, where there is one, the cure.
const char *ember_error_message(const struct ember_error *error);
// The nearest errno value.
int ember_error_code(const struct ember_error *error);
// Accepts NULL, as every _destroy function here does.
void ember_error_destroy(struct ember_error *error);

enum ember_branches {
	EMBER_BRANCHES_NONE,
	EMBER_BRANCHES_ANY, // the last branches taken before each sample
	EMBER_BRANCHES_CALL_STACK, // the calls that have not yet returned, in user mode
};

// As a `frequency`: the highest that the kernel allows.
#define EMBER_FREQUENCY_MAX UINT64_MAX

// What to capture. A member that is zero gets its default.
struct ember_capture_options {
	size_t size;

	// Processes to record, besides any command that is run. At most one kind may be given.
	const pid_t *pids; // with their threads and descendants
	size_t pid_count;
	const char *cgroup; // the directory of a version 2 cgroup, which includes those below it
	bool all_processes;

	bool no_samples; // record only the lifecycle of processes
	bool no_arguments;
	bool no_failed_execs; // saves the little that watching for them costs each system call
	bool environment; // record the environment at each exec; it often holds secrets

	// A name or number. Commands run as this user, and files are written with this user's
	// rights.
	const char *user;

	uint64_t frequency; // samples a second on each CPU; by default 999
	uint64_t table_memory; // bytes for unwind tables; by default 16 MiB
	uint64_t ring_size; // bytes of buffer from the kernel; 8 MiB, or more on large machines

	// What to sample, as perf spells it, with commas between several: "cycles:upp,page-faults".
	// The default is "cpu-clock", or with branches, "cycles".
	const char *event;
	uint64_t period; // events for each sample, in place of a frequency
	const char *btf; // a file with the kernel's type information, if it has none of its own
	enum ember_branches branches;
	bool no_symbols; // leave user frames unnamed, for `emberline symbolize`
	bool no_children; // leave out the descendants of `pids`, and put no uprobes in them

	// Specs such as "syscall:openat:filename,ret". A call is kept if all the conditions, such
	// as "ret < 0", hold for it, and it took at least `slower_than_ns`.
	const char *const *probes;
	size_t probe_count;
	const char *const *conditions;
	size_t condition_count;
	uint64_t slower_than_ns;

	// Sets NODE_OPTIONS and JAVA_TOOL_OPTIONS for commands, so that they name their generated
	// code.
	bool jit;
	bool off_cpu; // also record where threads were blocked, and for how long

	uint8_t reserved[6]; // so that a later member does not fall into padding

	// Unless NULL, is called in each command's process just before its exec, so it may do only
	// what is safe after fork(). Without it, a command starts with no signal blocked.
	void (*prepare_command)(void *context);
	void *prepare_context;

	bool files; // for a recorder: also record which files each process reads and writes
	// For a recorder: hide what looks like a secret in arguments, environments and probes'
	// values.
	bool redact;
	uint8_t reserved_after_redact[6];
	// Extended regular expressions, whose matches are hidden too. They imply `redact`.
	const char *const *redact_patterns;
	size_t redact_pattern_count;

	// For a capture with `sum_calls`. If any of these three is given, the kernel adds calls up
	// by key: see ember_capture_each_total(). A key is made of the probes' items, and of the
	// words pid, tid, comm, program, stack and probe. One text may have several, with commas.
	const char *const *keys;
	size_t key_count;
	const char *sum, *histogram; // each an item that is an integer, or "duration"
	uint64_t key_limit; // by default 65,536. Each bucket of a histogram counts as one.
	// `probes` are two specs, a start and an end. The time from a hit of the first to the same
	// thread's next hit of the second is then one call.
	bool between;
	uint8_t reserved_after_between[7];

	// For a recorder: keep only this much of the time before the trigger or the finish. It is
	// held in memory, and nothing is written until the finish.
	uint64_t keep_last_ns;
	uint64_t keep_size; // the bytes that it may take; by default 256 MiB
	// For a recorder: the triggers, of which the first to fire is marked, and ends the
	// recording. Each is a probe's spec, "failure" or "oom"; the last two may be followed by
	// ":GLOB", for a program's name. If there is a spec, the conditions and `slower_than_ns`
	// are for it, and not for `probes`.
	const char *const *stop_on;
	size_t stop_on_count;
	uint64_t after_ns; // how long to go on after the trigger
};

// How far the results can be trusted.
enum ember_verdict {
	EMBER_VERDICT_WHOLE, // nothing was lost
	EMBER_VERDICT_SLIGHT, // too little was lost to change a conclusion
	EMBER_VERDICT_SERIOUS, // more was lost, or the profiled job was affected
};

struct ember_recorder;

// Begins to capture for a recording at `path`. A file that is already there is replaced only by
// the first ember_recorder_poll() or ember_recorder_finish(), or when a command starts. Fails with
// EBUSY if another recorder has that path. Raises the soft limit on open files, though not for
// commands.
struct ember_error *ember_recorder_create(const char *path,
					  const struct ember_capture_options *options,
					  struct ember_recorder **ret);

// Notices say where the capture differs from what was asked for, such as an event with less
// precision. They are counted from 0, with NULL after the last, and last until the finish.
const char *ember_recorder_notice(const struct ember_recorder *recorder, size_t index);

// Starts a command, searching PATH, and records it and its descendants. `argv` ends with NULL. The
// command is the caller's child to wait for, and does not depend on the recorder in any way. If it
// cannot be executed, the error's code is exec's errno.
struct ember_error *ember_recorder_run(struct ember_recorder *recorder, char *const argv[],
				       pid_t *ret);

// A descriptor that is readable when ember_recorder_poll() has work to do.
int ember_recorder_fd(const struct ember_recorder *recorder);

// Waits up to `timeout_ms` for work and does it. Commits the recording about once a second. After
// an error, the file holds what was last committed.
struct ember_error *ember_recorder_poll(struct ember_recorder *recorder, int timeout_ms);

// Whether every process that was given in `pids` or run has exited.
bool ember_recorder_targets_exited(const struct ember_recorder *recorder);

// Fires the trigger now, unless it has fired. `reason` is for people, such as "request timed out".
void ember_recorder_trigger(struct ember_recorder *recorder, const char *reason);

// What fired the trigger, as a phrase for people; NULL until something has.
const char *ember_recorder_triggered_by(const struct ember_recorder *recorder);

// Whether it is time to finish: the trigger has fired, and `after_ns` have passed since, or as
// many as there is room for.
bool ember_recorder_is_due(const struct ember_recorder *recorder);

// Is called before each file whose debug information is read or fetched. Returning false skips the
// rest, which leaves frames with function names but without lines and inlined calls.
typedef bool ember_progress_callback(void *context, const char *path, size_t done, size_t total);

// Stops capturing, adds lines and inlined calls, and closes the recording. `progress` may be NULL.
struct ember_error *ember_recorder_finish(struct ember_recorder *recorder,
					  ember_progress_callback *progress, void *context);

// Where the recording is. That is the path that was given, unless its folder was moved or removed
// meanwhile, which is known after the finish. The text lasts until the recorder is next used.
const char *ember_recorder_path(const struct ember_recorder *recorder);

// A counter as of the last commit, such as "samples.total" or "samples.lost"; 0 if it is unknown.
uint64_t ember_recorder_counter(const struct ember_recorder *recorder, const char *name);

// The verdict as of the last commit. Unless `ret_summary` is NULL, it gets a line for people that
// says what is missing, its share and the cure, which the caller frees with free().
enum ember_verdict ember_recorder_verdict(const struct ember_recorder *recorder,
					  char **ret_summary);

void ember_recorder_destroy(struct ember_recorder *recorder);

// Writes a recording, or the agent's folder, to a descriptor that stays open. `format` is "folded",
// "svg", "pprof", "html", "firefox" or "perfetto".
struct ember_error *ember_export(const char *recording, const char *format, int fd);

// What a callback is given lasts until it returns. A capture's times are CLOCK_MONOTONIC. Texts are
// bytes that the profiled program may have chosen, so escape them before you display them.

// The thread that something happened to.
struct ember_task {
	uint64_t process_id; // never used again, unlike a PID
	uint64_t parent_id; // 0 for a parent that is not being captured
	pid_t pid, tid;
	const char *program;

	uint64_t thread_id; // never used again, unlike a TID
	const char *thread_name; // the kernel's "comm"
	pid_t parent_pid;
};

enum ember_frame_kind {
	EMBER_FRAME_NATIVE,
	EMBER_FRAME_KERNEL,
	EMBER_FRAME_JIT, // or interpreted
	EMBER_FRAME_MARK, // only a name, in a stack of the "wakers" metric
};

// A place in the code. A capture names it from symbol tables, without waiting to read DWARF.
struct ember_frame {
	const char *function; // without a symbol, FILE+0xOFFSET of the function's start, or FILE
	const char *object; // the last part of `path`
	enum ember_frame_kind kind;

	bool is_named; // `function` came from a symbol or a runtime, and was not made up
	bool is_return; // the next two are of a return address: subtract 1 to look up the call
	uint64_t address; // in memory; 0 for interpreted code, and from a reader
	uint64_t file_offset; // in `path`; for the kernel or a module, from its first instruction
	const char *path; // or a name such as "[kernel]"; NULL if nothing was mapped there
	const char *build_id; // in hexadecimal, or NULL
	const char *source_file; // or NULL. A capture knows it only for interpreted code
	int64_t line; // or 0
	bool is_inlined; // into the next frame, whose offset it shares; only from a reader
};

struct ember_stack {
	const struct ember_frame *const *frames; // leaf first
	size_t depth;
	const char *outcome; // "complete", "kernel_only", or why it is neither
};

// A jump, call or return from the processor's last branch record (LBR).
struct ember_branch {
	const struct ember_frame *from, *to;
	uint32_t cycles; // since the branch before, or 0
	bool mispredicted;
};

// A sample, or a wait: a time in which a thread was blocked.
struct ember_sample {
	int64_t time_ns;
	const struct ember_task *task;
	const struct ember_stack *stack;
	uint64_t weight; // how much it stands for, in `unit`

	const struct ember_branch *const *branches; // latest first
	size_t branch_count;
	const char
		*event; // what took it, such as "cpu-clock" or "page-faults"; "off-cpu" for a wait
	const char *unit; // of the weight: "nanoseconds" or "count"
	int cpu; // for a wait, the one that the thread left

	// Of a wait.
	bool is_open; // it had not ended when the capture did
	// "lock", "gil", "sleep", "child", "pipe", "socket", "poll", "disk" or "other".
	const char *reason;
	// What ended it: "thread", "timer", "interrupt", "kernel" or "outside"; NULL if not known.
	const char *waker;
	const struct ember_stack *waker_stack; // or NULL
	pid_t waker_pid, waker_tid; // 0 unless it was a thread
};

enum ember_event_kind {
	EMBER_EVENT_START = 1, // also for a process that was running when it came into scope
	EMBER_EVENT_EXEC,
	EMBER_EVENT_FAILED_EXEC,
	EMBER_EVENT_EXIT,
	EMBER_EVENT_THREAD_START,
	EMBER_EVENT_THREAD_EXIT, // of any but a process's last

	// These come only if `more_events` is set.
	EMBER_EVENT_RENAME, // a thread has a new name
	EMBER_EVENT_GONE, // a process's last event: free what you keep for it
};

// How a process came to be captured.
enum ember_origin {
	EMBER_ORIGIN_FORK,
	EMBER_ORIGIN_VFORK, // it shared its parent's memory, as with posix_spawn()
	EMBER_ORIGIN_EARLIER, // it was already running
	EMBER_ORIGIN_UNSEEN, // the event of its start was lost
};

// A step in the life of a process or thread.
struct ember_event {
	enum ember_event_kind kind;
	int64_t time_ns;
	const struct ember_task *task;

	// Of an exec.
	const char *path;
	const char *directory; // or NULL
	const char *const *argv; // ends with NULL
	int error; // why it failed

	// Of an exit.
	int wait_status;
	int64_t duration_ns;
	// The CPU time lacks the teardown, and up to one scheduler tick. A recording has it all.
	uint64_t cpu_ns, max_rss_bytes;
	uint64_t system_ns; // the part of `cpu_ns` that was spent in the kernel
	uint64_t runnable_ns; // spent waiting for a CPU
	bool oom_killed;
	bool max_rss_inherited; // the peak is that of the parent's memory, before the exec

	// Of any event.
	enum ember_origin origin;

	// More of an exec.
	const char *const *environment; // ends with NULL; is NULL unless the options ask for it
	uid_t uid;
	bool has_argv; // if not, the arguments were not captured, and `argv` is empty
	bool argv_is_cut, environment_is_cut; // they were too long to capture whole
	bool is_earlier; // it happened before the capture, and was read from /proc
};

enum ember_call_state {
	EMBER_CALL_ENTERED, // the probe does not wait for the return
	EMBER_CALL_RETURNED,
	EMBER_CALL_LEFT, // by a tail call, an exception or the like, so no return was seen
	EMBER_CALL_OPEN, // it had not returned when its thread or the capture ended
};

// A call of a probed function.
struct ember_call {
	int64_t time_ns; // of its start
	const struct ember_task *task;
	const struct ember_stack *stack; // NULL unless the probe takes it
	const char *probe;
	const char *values; // a JSON object, unless `values_as_text` is set
	int64_t duration_ns; // -1 unless its return was seen

	size_t probe_index; // for ember_capture_probe()
	const char *cut_keys; // a JSON array of the values whose strings were cut short, or NULL
	const struct ember_branch *const *branches; // latest first
	size_t branch_count;
	enum ember_call_state state;
	int cpu; // on which it was reported; -1 if it is still open
};

// Where a capture delivers its results, and in what form. Samples and waits are taken only if they
// have a callback. A callback must not use its own capture.
struct ember_callbacks {
	size_t size;
	void *context;
	void (*sample)(void *context, const struct ember_sample *sample);
	void (*event)(void *context, const struct ember_event *event);
	void (*call)(void *context, const struct ember_call *call);
	void (*wait)(void *context, const struct ember_sample *wait);

	bool more_events; // also deliver the later kinds of event; ignore any that you do not know
	bool values_as_text; // give a call's values as printable text: fd=3 path="/etc/passwd"
	// In place of `call`: the kernel only counts and times calls, which costs far less. See
	// ember_capture_probe_totals(). A spec then has no items.
	bool sum_calls;
	uint8_t reserved[5]; // so that a later member does not fall into padding
};

struct ember_capture;

// These work as the ember_recorder_ functions of the same names do. Callbacks are called on your
// thread, from within ember_capture_create(), ember_capture_poll() and ember_capture_stop().
struct ember_error *ember_capture_create(const struct ember_capture_options *options,
					 const struct ember_callbacks *callbacks,
					 struct ember_capture **ret);
// As ember_recorder_notice(). Stopping may add more, such as of a probed file that went unused.
const char *ember_capture_notice(const struct ember_capture *capture, size_t index);
struct ember_error *ember_capture_run(struct ember_capture *capture, char *const argv[],
				      pid_t *ret);
int ember_capture_fd(const struct ember_capture *capture);
struct ember_error *ember_capture_poll(struct ember_capture *capture, int timeout_ms);
bool ember_capture_targets_exited(const struct ember_capture *capture);

// When capturing began. No sample or call is earlier.
int64_t ember_capture_start_ns(const struct ember_capture *capture);

// Stops capturing, and delivers everything that is left.
void ember_capture_stop(struct ember_capture *capture);

// A counter as of now; 0 if it is unknown.
uint64_t ember_capture_counter(struct ember_capture *capture, const char *name);

// The verdict as of now, with a summary as for a recorder.
enum ember_verdict ember_capture_verdict(struct ember_capture *capture, char **ret_summary);

// The names of the counters, counted from 0; NULL after the last.
const char *ember_counter_name(size_t index);

// A probe that a capture has attached. A spec with a glob gives one for each function.
struct ember_probe {
	const char *name; // as a spec would spell it, such as "syscall:openat"
	bool is_one_of_many; // its spec matched other functions too
	bool reports_return; // its calls are reported when they return, with their duration
	bool counts_errors; // a result from -4095 to -1 is taken for an error
	bool takes_branches;
	bool ends_span; // it is of the second spec of `between`, and has no calls of its own
};

// The probes, counted from 0; NULL after the last. They last as long as the capture.
const struct ember_probe *ember_capture_probe(const struct ember_capture *capture, size_t index);

// What the kernel has added up for a probe. The times are of the calls that were seen to return.
struct ember_probe_totals {
	uint64_t calls, returned, errors;
	uint64_t total_ns, longest_ns;
	// Bucket N counts durations from 2^N up to 2^(N+1) nanoseconds. The first begins at 0.
	const uint64_t *buckets;
	size_t bucket_count;
};

// The totals as of now, which last until the capture is next used. Gives NULL after the last probe,
// unless `sum_calls` was set, and if the totals are by key.
const struct ember_probe_totals *ember_capture_probe_totals(struct ember_capture *capture,
							    size_t index);

// The values from `from` up to, but without, `to`. Both are 0 or powers of two, and so exact.
struct ember_bucket {
	double from, to;
	uint64_t count;
};

// The calls of one probe that have the same key.
struct ember_total {
	const char *probe;
	const char *key; // a JSON object by item, unless `values_as_text` is set; without the stack
	const char *cut_keys; // as for a call
	const struct ember_stack *stack; // if it is in the key: that of one of the calls
	uint64_t count;

	int64_t sum;
	uint64_t summed_count; // the calls whose value for the sum could be read
	const struct ember_bucket *const *buckets; // from the lowest that has a call to the highest
	size_t bucket_count;
	bool sum_is_unsigned; // so cast it to uint64_t
};

// `total` lasts until it returns. It must not use the capture.
typedef void ember_total_callback(void *context, const struct ember_total *total);

// Calls `visit` with each total by key as of now, in falling order of sum and then of count. A key
// that is newer than the last poll is left for the next time. The calls of keys that did not fit
// are in the counter "calls.lost.too_many_keys".
void ember_capture_each_total(struct ember_capture *capture, ember_total_callback *visit,
			      void *context);

// Takes what the last two functions last gave off the totals. So if you read and restart in turn,
// each call is in exactly one reading, and keys that are no longer used give up their room.
void ember_capture_restart_totals(struct ember_capture *capture);

void ember_capture_destroy(struct ember_capture *capture);

// A function or system call that a spec matches.
struct ember_function {
	const char *probe; // as a spec would spell it, such as "syscall:openat"
	const char *symbol;
	const char *signature; // such as "(int fd, const char *path) -> long"
	const char *obstacle; // why it cannot be probed, in words that follow "it"; or NULL
	bool is_typed; // if not, there is no type information, and `signature` only says so
};

// `function` lasts until it returns.
typedef void ember_function_callback(void *context, const struct ember_function *function);

// Calls `visit` with what each of `options->probes` matches, in order of name, and attaches
// nothing. A spec may leave out its function, to mean all, or its kind, to search the kernel. Fails
// at a spec that matches nothing. The options' `pids` say whose libraries are meant.
struct ember_error *ember_list_functions(const struct ember_capture_options *options,
					 ember_function_callback *visit, void *context);

// A reader's times are nanoseconds from the start of the recording. What it gives lasts as long as
// the reader, unless a comment says otherwise.
struct ember_reader;

struct ember_reader_options {
	size_t size;
	// Of the agent's folder, read only this period. These are nanoseconds
	// since 1970, and 0 sets no limit.
	int64_t since_unix_ns, until_unix_ns;
};

// Opens a recording, or the agent's folder as if it were one, and selects all of it. The recording
// may be unfinished or of an older version, and is not changed. `options` may be NULL.
struct ember_error *ember_reader_open(const char *path, const struct ember_reader_options *options,
				      struct ember_reader **ret);

// A value of the recording's `info` view, such as "command" or "duration_ns"; NULL if it has none.
const char *ember_reader_info(const struct ember_reader *reader, const char *key);

// These are as for a recorder. They are about the whole recording, whatever is selected.
uint64_t ember_reader_counter(const struct ember_reader *reader, const char *name);
enum ember_verdict ember_reader_verdict(const struct ember_reader *reader, char **ret_summary);

// Something that took stacks: a sampled event, or the waits of threads.
struct ember_source {
	const char *name; // such as "cpu-clock", "page-faults" or "off-cpu"
	const char *unit; // of its weights: "nanoseconds" or "count"
	uint64_t frequency, period; // a sampled event has one of them, and the other is 0
};

// The recording's sources, counted from 0; NULL after the last. Sampled events come first.
const struct ember_source *ember_reader_source(const struct ember_reader *reader, size_t index);

// Part of a recording, as the options of `emberline report` choose it. A member that is zero
// narrows nothing, and all the others must hold.
struct ember_selection {
	size_t size;
	uint64_t process_id;
	uint64_t subtree_id; // this process and its descendants
	const pid_t *pids;
	size_t pid_count;
	const char *program;
	int64_t from_ns, to_ns;

	// These narrow only the stacks.
	const char *thread; // a TID, a glob of thread names, "main" or "busy"
	// The name of a source, or for probes' stacks, "calls", "call-time" or "call:ITEM". By
	// default, the first sampled event.
	const char *metric;
};

// Replaces the selection with a copy of this one, or for NULL, with everything. Fails with ENOENT
// if no process or no thread matches, ERANGE for a bad range of time, and ENODATA if there is no
// such metric. The earlier selection then stays.
struct ember_error *ember_reader_select(struct ember_reader *reader,
					const struct ember_selection *selection);

struct ember_process {
	uint64_t id; // from 1; `emberline report` shows it as #ID
	uint64_t parent_id; // lower than `id`; 0 for a parent that was not recorded
	pid_t pid;
	const char *program;
	const char *label; // the program and what it worked on, such as "cc1 parser.c"

	// Of its last exec, or without one, of its parent's. Each is NULL if it is not known.
	const char *path, *directory;
	const char *const *argv; // ends with NULL

	const char *cgroup; // or NULL
	int64_t start_ns, end_ns; // cut to the recording
	uint64_t cpu_ns, runnable_ns, max_rss_bytes;
	const char *ending; // for people: "exit 2", "SIGSEGV, core dumped" or "still running"
	int exit_code, signal; // each 0 if it did not end in that way
	bool is_command; // emberline started it
	bool began_earlier, still_running, core_dumped, oom_killed;
	bool max_rss_inherited; // the peak is that of the parent's memory, before the exec
};

// The process with this id, whether or not it is selected; NULL if there is none.
const struct ember_process *ember_reader_process(struct ember_reader *reader, uint64_t id);

// The selected process that follows `previous` by id, or for NULL, the first. NULL after the last.
const struct ember_process *ember_reader_next_process(struct ember_reader *reader,
						      const struct ember_process *previous);

// The selected samples, waits or calls of one program that have the same stack. For the metric
// "wakers", the frames are: a mark with the waker's program, or a name such as "[timer]"; the
// waker's frames, from its root to its leaf; a mark named "--"; and the frames of the wait.
struct ember_stack_total {
	const char *program;
	const struct ember_stack *stack; // with source lines, and a frame for each inlined call
	uint64_t count;
	uint64_t weight; // their sum, in `unit`
	const char *event, *unit; // of the selected metric
};

// Returns false to stop the walk. `total` lasts until it returns. It must not change the selection.
typedef bool ember_stack_callback(void *context, const struct ember_stack_total *total);

// Reads the selected stacks, and calls `visit` with each, in no particular order.
struct ember_error *ember_reader_each_stack(struct ember_reader *reader,
					    ember_stack_callback *visit, void *context);

// The lists in which `emberline report` shows what stands out among processes. The first two are in
// order of time, and the others begin with the most notable.
enum ember_finding_kind {
	EMBER_FINDING_CRITICAL_PATH, // a time in which one process held up everything else
	EMBER_FINDING_PHASE, // a process and its descendants, with their time on that path
	EMBER_FINDING_PROGRAM, // all the runs of one program
	EMBER_FINDING_SLOWEST, // a process, with its time in which no child was running
	EMBER_FINDING_MOST_MEMORY, // a process, by its peak
	EMBER_FINDING_REPEATED, // runs of the same command in the same directory
	EMBER_FINDING_FAILURE, // runs of one command that failed in the same way
	EMBER_FINDING_WAITING_CLIENT, // the command mostly waited here, perhaps for a daemon
};

struct ember_finding {
	// For several runs, the latest of them. NULL for EMBER_FINDING_PROGRAM.
	const struct ember_process *process;
	const char *program;
	uint64_t count; // of runs; 1 for the kinds that are about one process
	int64_t start_ns; // of a step of the critical path, or else of `process`, or else 0
	uint64_t
		duration_ns; // as the kind says, or else the time from start to end of all the runs
	uint64_t cpu_ns, max_rss_bytes; // of all the runs of a program, or else of `process`
	const char
		*advice; // for a waiting client, the options that would record its daemon; or NULL
};

// The findings of one kind among the selected processes, counted from 0; NULL after the last. They
// last until the selection is changed.
const struct ember_finding *ember_reader_finding(struct ember_reader *reader,
						 enum ember_finding_kind kind, size_t index);

void ember_reader_destroy(struct ember_reader *reader);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
