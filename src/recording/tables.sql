-- The tables of a recording. They may change from one format version to the next; the views may not.
-- Ids start at 1 and have no gaps. A table comes after those that it refers to.
--
-- merge.c joins recordings by what is declared here. It renumbers each column that REFERENCES a
-- table, and reads these words in a column's type, which SQLite itself ignores:
--
--   TIME      Nanoseconds from the start of the recording, so it is shifted.
--   IDENTITY  Rows in which all such columns are equal are one row.
--   SUMMED, LATEST, GREATEST
--             How the values of such rows are combined. Without one of these, the first stays.

CREATE TABLE setting (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE counter (name TEXT, cpu INT, value INT SUMMED, PRIMARY KEY (name, cpu)) WITHOUT ROWID;
CREATE TABLE string (id INTEGER PRIMARY KEY, text TEXT IDENTITY);
CREATE TABLE outcome (id INTEGER PRIMARY KEY, name TEXT IDENTITY, advice TEXT);
CREATE TABLE source (
  id INTEGER PRIMARY KEY, name TEXT IDENTITY, kind TEXT, unit TEXT, frequency INT, period INT);

-- Its parent is the nearest quota above it.
CREATE TABLE cpu_quota (
  id INTEGER PRIMARY KEY, parent_id INT IDENTITY REFERENCES cpu_quota, cgroup_inode INT IDENTITY,
  quota_ns INT LATEST, period_ns INT LATEST);
CREATE TABLE process (
  id INTEGER PRIMARY KEY, parent_id INT REFERENCES process, pid INT IDENTITY,
  name_id INT LATEST REFERENCES string, origin INT, is_command INT, start_ns INT TIME IDENTITY,
  end_ns INT TIME LATEST, wait_status INT LATEST, oom_killed INT LATEST, user_ns INT SUMMED,
  system_ns INT SUMMED, runnable_ns INT SUMMED, max_rss_bytes INT GREATEST,
  max_rss_inherited INT LATEST, minor_faults INT SUMMED, major_faults INT SUMMED,
  voluntary_switches INT SUMMED, involuntary_switches INT SUMMED, read_bytes INT SUMMED,
  written_bytes INT SUMMED, storage_read_bytes INT SUMMED, storage_written_bytes INT SUMMED,
  stdin_pipe INT, stdout_pipe INT, cgroup_id INT LATEST REFERENCES string,
  throttled_ns INT SUMMED, cpu_quota_id INT LATEST REFERENCES cpu_quota,
  title_id INT LATEST REFERENCES string);
CREATE TABLE cgroup_label (
  cgroup_id INT REFERENCES string, name TEXT, value TEXT,
  PRIMARY KEY (cgroup_id, name)) WITHOUT ROWID;
CREATE TABLE thread (
  id INTEGER PRIMARY KEY, process_id INT IDENTITY REFERENCES process, tid INT IDENTITY,
  name_id INT LATEST REFERENCES string, start_ns INT TIME IDENTITY, end_ns INT TIME LATEST,
  cpu_ns INT SUMMED, runnable_ns INT SUMMED, throttled_ns INT SUMMED);
CREATE TABLE renaming (
  thread_id INT REFERENCES thread, time_ns INT TIME, name_id INT REFERENCES string);
CREATE TABLE stop_signal (thread_id INT REFERENCES thread, time_ns INT TIME, signal INT);
CREATE TABLE memory_reading (
  thread_id INT REFERENCES thread, time_ns INT TIME, anonymous_bytes INT, file_bytes INT);
CREATE TABLE exec (
  process_id INT REFERENCES process, time_ns INT TIME, path_id INT REFERENCES string,
  cwd_id INT REFERENCES string, uid INT, argv TEXT, argv_bytes BLOB, env TEXT, is_cut INT,
  is_earlier INT);
CREATE TABLE failed_exec (
  process_id INT REFERENCES process, time_ns INT TIME, path_id INT REFERENCES string, errno INT,
  error_id INT REFERENCES string);

CREATE TABLE object (
  id INTEGER PRIMARY KEY, kind TEXT IDENTITY, name TEXT IDENTITY, path TEXT IDENTITY,
  build_id TEXT IDENTITY, problem TEXT IDENTITY);
CREATE TABLE frame (
  id INTEGER PRIMARY KEY, object_id INT IDENTITY REFERENCES object, file_offset INT IDENTITY,
  is_return INT IDENTITY, address INT IDENTITY, function_id INT IDENTITY REFERENCES string,
  function_offset INT IDENTITY, file_id INT IDENTITY REFERENCES string, line INT IDENTITY);
CREATE TABLE inlined (
  frame_id INT REFERENCES frame, depth INT, function_id INT REFERENCES string,
  file_id INT REFERENCES string, line INT, PRIMARY KEY (frame_id, depth)) WITHOUT ROWID;
CREATE TABLE stack (
  id INTEGER PRIMARY KEY, parent_id INT IDENTITY REFERENCES stack,
  frame_id INT IDENTITY REFERENCES frame);
CREATE TABLE sample (
  id INTEGER PRIMARY KEY, time_ns INT TIME, thread_id INT REFERENCES thread,
  program_id INT REFERENCES string, stack_id INT REFERENCES stack, cpu INT, weight INT,
  outcome_id INT REFERENCES outcome, in_kernel INT, recovered INT, source_id INT REFERENCES source);
CREATE TABLE branch (
  sample_id INT REFERENCES sample, position INT, from_frame_id INT REFERENCES frame,
  to_frame_id INT REFERENCES frame, mispredicted INT, cycles INT);

-- The source of every wait is the one whose kind is 'waits'. A `reason` is a position in
-- WAIT_REASONS, and a `waker_kind` one in WAKER_KINDS.
CREATE TABLE wait (
  id INTEGER PRIMARY KEY, start_ns INT TIME, duration_ns INT, weight_ns INT,
  thread_id INT REFERENCES thread, program_id INT REFERENCES string, stack_id INT REFERENCES stack,
  outcome_id INT REFERENCES outcome, still_open INT, reason INT, waker_kind INT,
  waker_thread_id INT REFERENCES thread, waker_program_id INT REFERENCES string,
  waker_stack_id INT REFERENCES stack, waker_outcome_id INT REFERENCES outcome);

CREATE TABLE probe (id INTEGER PRIMARY KEY, name TEXT IDENTITY, signature TEXT IDENTITY);
CREATE TABLE call (
  id INTEGER PRIMARY KEY, probe_id INT REFERENCES probe, thread_id INT REFERENCES thread,
  program_id INT REFERENCES string, start_ns INT TIME, duration_ns INT,
  unfinished_id INT REFERENCES string, items TEXT, cut TEXT, stack_id INT REFERENCES stack,
  outcome_id INT REFERENCES outcome);
CREATE TABLE call_branch (
  call_id INT REFERENCES call, position INT, from_frame_id INT REFERENCES frame,
  to_frame_id INT REFERENCES frame);

-- A path, and as much as was seen of the state of its file. A `kind` is a position in ACCESS_KINDS.
CREATE TABLE file (
  id INTEGER PRIMARY KEY, path_id INT IDENTITY REFERENCES string, device INT IDENTITY,
  inode INT IDENTITY, generation INT IDENTITY, size INT IDENTITY, mtime_unix_ns INT IDENTITY);
CREATE TABLE file_access (
  thread_id INT REFERENCES thread, time_ns INT TIME, kind INT, file_id INT REFERENCES file,
  from_path_id INT REFERENCES string);
