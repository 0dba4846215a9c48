-- The views are the interface; docs/recording.md describes them. The tables may change, under
-- user_version. Ids start at 1, and times are nanoseconds from the start of the recording.

CREATE TABLE setting (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE counter (name TEXT, cpu INT, value INT, PRIMARY KEY (name, cpu)) WITHOUT ROWID;
CREATE TABLE string (id INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE outcome (id INTEGER PRIMARY KEY, name TEXT, advice TEXT);

CREATE TABLE process (
  id INTEGER PRIMARY KEY, parent_id INT, pid INT, name_id INT, origin INT, is_command INT,
  start_ns INT, end_ns INT, wait_status INT, oom_killed INT, user_ns INT, system_ns INT,
  runnable_ns INT, max_rss_bytes INT, max_rss_inherited INT, minor_faults INT, major_faults INT,
  voluntary_switches INT, involuntary_switches INT, read_bytes INT, written_bytes INT,
  storage_read_bytes INT, storage_written_bytes INT, stdin_pipe INT, stdout_pipe INT,
  cgroup_id INT);
CREATE TABLE cgroup_label (
  cgroup_id INT, name TEXT, value TEXT, PRIMARY KEY (cgroup_id, name)) WITHOUT ROWID;
CREATE TABLE thread (
  id INTEGER PRIMARY KEY, process_id INT, tid INT, name_id INT, start_ns INT, end_ns INT,
  cpu_ns INT, runnable_ns INT);
CREATE TABLE renaming (thread_id INT, time_ns INT, name_id INT);
CREATE TABLE exec (
  process_id INT, time_ns INT, path_id INT, cwd_id INT, uid INT, argv TEXT, argv_bytes BLOB,
  env TEXT, is_cut INT, is_earlier INT);
CREATE TABLE failed_exec (process_id INT, time_ns INT, path_id INT, errno INT, error_id INT);

CREATE TABLE object (
  id INTEGER PRIMARY KEY, kind TEXT, name TEXT, path TEXT, build_id TEXT, problem TEXT);
CREATE TABLE frame (
  id INTEGER PRIMARY KEY, object_id INT, file_offset INT, is_return INT, address INT,
  function_id INT, function_offset INT, file_id INT, line INT);
CREATE TABLE inlined (
  frame_id INT, depth INT, function_id INT, file_id INT, line INT,
  PRIMARY KEY (frame_id, depth)) WITHOUT ROWID;
CREATE TABLE stack (id INTEGER PRIMARY KEY, parent_id INT, frame_id INT);
CREATE TABLE sample (
  id INTEGER PRIMARY KEY, time_ns INT, thread_id INT, program_id INT, stack_id INT, cpu INT,
  weight INT, outcome_id INT, in_kernel INT, recovered INT);
CREATE TABLE branch (
  sample_id INT, position INT, from_frame_id INT, to_frame_id INT, mispredicted INT, cycles INT);

CREATE TABLE wait (
  id INTEGER PRIMARY KEY, start_ns INT, duration_ns INT, weight_ns INT, thread_id INT,
  program_id INT, stack_id INT, outcome_id INT, still_open INT);

CREATE TABLE probe (id INTEGER PRIMARY KEY, name TEXT, signature TEXT);
CREATE TABLE call (
  id INTEGER PRIMARY KEY, probe_id INT, thread_id INT, program_id INT, start_ns INT,
  duration_ns INT, unfinished_id INT, items TEXT, cut TEXT, stack_id INT, outcome_id INT);
CREATE TABLE call_branch (call_id INT, position INT, from_frame_id INT, to_frame_id INT);

CREATE VIEW info AS SELECT key, value FROM setting;
CREATE VIEW counters AS SELECT name, sum(value) AS value FROM counter GROUP BY name;
CREATE VIEW cpu_counters AS SELECT name, cpu, value FROM counter WHERE value > 0;

CREATE VIEW processes AS
SELECT p.id, parent_id, pid, s.text AS name, start_ns, end_ns, end_ns - start_ns AS wall_ns,
  CASE WHEN wait_status & 127 = 0 THEN wait_status >> 8 & 255 END AS exit_code,
  nullif(wait_status & 127, 0) AS signal, wait_status >> 7 & 1 AS core_dumped, oom_killed,
  user_ns, system_ns, runnable_ns, max_rss_bytes, max_rss_inherited, minor_faults, major_faults,
  voluntary_switches, involuntary_switches, read_bytes, written_bytes, storage_read_bytes,
  storage_written_bytes, stdin_pipe, stdout_pipe,
  CASE origin WHEN 0 THEN 'fork' WHEN 1 THEN 'vfork' WHEN 2 THEN 'earlier' ELSE 'unseen' END
    AS origin,
  origin = 2 AS began_earlier, end_ns IS NULL AS still_running, is_command, c.text AS cgroup
FROM process p LEFT JOIN string s ON s.id = name_id LEFT JOIN string c ON c.id = cgroup_id;

CREATE VIEW cgroup_labels AS
SELECT c.text AS cgroup, name, value FROM cgroup_label JOIN string c ON c.id = cgroup_id;

CREATE VIEW subtrees AS
WITH RECURSIVE member (root_id, id, parent_id) AS (
  SELECT id, id, parent_id FROM process
  UNION ALL
  SELECT a.id, m.id, a.parent_id FROM member m JOIN process a ON a.id = m.parent_id)
SELECT root_id AS id, count(*) AS processes, min(start_ns) AS start_ns,
  CASE WHEN count(end_ns) = count(*) THEN max(end_ns) END AS end_ns,
  sum(user_ns) AS user_ns, sum(system_ns) AS system_ns, sum(runnable_ns) AS runnable_ns,
  max(max_rss_bytes) AS max_rss_bytes, sum(minor_faults) AS minor_faults,
  sum(major_faults) AS major_faults, sum(voluntary_switches) AS voluntary_switches,
  sum(involuntary_switches) AS involuntary_switches, sum(read_bytes) AS read_bytes,
  sum(written_bytes) AS written_bytes, sum(storage_read_bytes) AS storage_read_bytes,
  sum(storage_written_bytes) AS storage_written_bytes
FROM member JOIN process USING (id) GROUP BY root_id;

CREATE VIEW threads AS
SELECT t.id, process_id, tid, s.text AS name, start_ns, end_ns, cpu_ns, runnable_ns
FROM thread t LEFT JOIN string s ON s.id = name_id;

CREATE VIEW thread_renames AS
SELECT thread_id, time_ns, s.text AS name FROM renaming LEFT JOIN string s ON s.id = name_id;

CREATE VIEW execs AS
SELECT process_id, time_ns, p.text AS path, argv, c.text AS cwd, uid, env, argv_bytes, is_cut,
  is_earlier
FROM exec LEFT JOIN string p ON p.id = path_id LEFT JOIN string c ON c.id = cwd_id;

CREATE VIEW failed_execs AS
SELECT process_id, time_ns, p.text AS path, errno, e.text AS error
FROM failed_exec LEFT JOIN string p ON p.id = path_id LEFT JOIN string e ON e.id = error_id;

CREATE VIEW objects AS SELECT id, kind, name, path, build_id, problem FROM object;

CREATE VIEW frames AS
SELECT f.id, object_id, o.kind, o.path, o.build_id, file_offset, is_return,
  coalesce(n.text, printf('%s+0x%x', o.name, coalesce(function_offset, file_offset))) AS function,
  function_id IS NOT NULL AS is_named, s.text AS file, line
FROM frame f LEFT JOIN object o ON o.id = object_id
  LEFT JOIN string n ON n.id = function_id LEFT JOIN string s ON s.id = file_id;

CREATE VIEW inlined_calls AS
SELECT frame_id, depth, n.text AS function, s.text AS file, line
FROM inlined LEFT JOIN string n ON n.id = function_id LEFT JOIN string s ON s.id = file_id;

CREATE VIEW stacks AS SELECT id, parent_id, frame_id FROM stack;

CREATE VIEW stack_frames AS
WITH RECURSIVE walk (stack_id, depth, parent_id, frame_id) AS (
  SELECT id, 0, parent_id, frame_id FROM stack
  WHERE id IN (SELECT stack_id FROM sample UNION SELECT stack_id FROM call
    UNION SELECT stack_id FROM wait)
  UNION ALL
  SELECT stack_id, depth + 1, s.parent_id, s.frame_id FROM walk JOIN stack s ON s.id = walk.parent_id)
SELECT stack_id, depth, frame_id FROM walk;

CREATE VIEW samples AS
SELECT sample.id, time_ns, t.process_id, thread_id, p.text AS program, stack_id,
  k.frame_id AS leaf_frame_id, cpu, weight, o.name AS outcome, in_kernel, recovered
FROM sample LEFT JOIN thread t ON t.id = thread_id LEFT JOIN string p ON p.id = program_id
  LEFT JOIN stack k ON k.id = stack_id LEFT JOIN outcome o ON o.id = outcome_id;

CREATE VIEW branches AS
SELECT sample_id, position, from_frame_id, to_frame_id, mispredicted, cycles, time_ns, process_id,
  program
FROM branch JOIN samples ON samples.id = sample_id;

CREATE VIEW waits AS
SELECT w.id, w.start_ns, duration_ns, weight_ns, t.process_id, thread_id, p.text AS program,
  stack_id, o.name AS outcome, still_open
FROM wait w LEFT JOIN thread t ON t.id = thread_id LEFT JOIN string p ON p.id = program_id
  LEFT JOIN outcome o ON o.id = outcome_id;

CREATE VIEW probes AS SELECT id, name, signature FROM probe;

CREATE VIEW probe_events AS
SELECT c.id, probe_id, p.name AS probe, t.process_id, thread_id, g.text AS program,
  CASE WHEN duration_ns IS NULL THEN 'entry' ELSE 'exit' END AS phase,
  c.start_ns + coalesce(duration_ns, 0) AS time_ns, c.start_ns, duration_ns, items, cut,
  u.text AS unfinished, stack_id, o.name AS outcome
FROM call c LEFT JOIN probe p ON p.id = probe_id LEFT JOIN thread t ON t.id = thread_id
  LEFT JOIN string g ON g.id = program_id LEFT JOIN string u ON u.id = unfinished_id
  LEFT JOIN outcome o ON o.id = outcome_id;

CREATE VIEW probe_branches AS
SELECT call_id AS probe_event_id, position, from_frame_id, to_frame_id FROM call_branch;
