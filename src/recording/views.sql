-- The views are a recording's interface, and docs/recording.md describes them. A view may gain
-- columns at its end. One that changes must be listed in migration.c.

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
  origin = 2 AS began_earlier, end_ns IS NULL AS still_running, is_command, c.text AS cgroup,
  throttled_ns, cpu_quota_id, t.text AS title
FROM process p LEFT JOIN string s ON s.id = name_id LEFT JOIN string c ON c.id = cgroup_id
  LEFT JOIN string t ON t.id = title_id;

CREATE VIEW cpu_quotas AS
SELECT id, parent_id, cgroup_inode, quota_ns, period_ns, 1.0 * quota_ns / period_ns AS cores
FROM cpu_quota;

CREATE VIEW cgroup_labels AS
SELECT c.text AS cgroup, name, value FROM cgroup_label JOIN string c ON c.id = cgroup_id;

-- Pairing each process with all of its ancestors would take time that is quadratic in the depth. So
-- the tree is cut into paths, each of which goes on into the child with the most descendants. A
-- process is added to the point at which it joins each path above it, of which there are at most
-- log2(n), and a running total up the path does the rest.
CREATE VIEW subtrees AS
WITH RECURSIVE
  root (id) AS (
    SELECT id FROM process WHERE parent_id IS NULL OR parent_id NOT IN (SELECT id FROM process)),
  -- A depth-first walk, which enters and leaves each process. The distance between the two steps
  -- gives the number of its descendants.
  side (is_leaving) AS (VALUES (0), (1)),
  walk (id, parent_id, depth, is_leaving) AS (
    SELECT id, NULL, 0, is_leaving FROM root, side
    UNION ALL
    SELECT child.id, child.parent_id, depth + 1, side.is_leaving
    FROM walk JOIN process child ON child.parent_id = walk.id, side WHERE NOT walk.is_leaving
    ORDER BY 3 DESC, 1, 4),
  size (id, parent_id, steps) AS (
    SELECT id, parent_id, max(step) - min(step)
    FROM (SELECT id, parent_id, row_number() OVER () AS step FROM walk) GROUP BY id),
  heir (id) AS (SELECT id FROM (SELECT id, max(steps) FROM size GROUP BY parent_id)),
  -- `head_id` is the top of a process's own path, and `joins` lists where it joins those above.
  path (id, depth, head_id, joins) AS (
    SELECT id, 0, id, '' FROM root
    UNION ALL
    SELECT child.id, depth + 1, iif(child.id IN heir, head_id, child.id),
      iif(child.id IN heir, joins, joins || ',' || path.id)
    FROM path JOIN process child ON child.parent_id = path.id),
  member (id, root_id, depth, head_id) AS (
    SELECT path.id, value, iif(key = 0, depth, NULL), iif(key = 0, head_id, NULL)
    FROM path, json_each('[' || path.id || joins || ']'))
SELECT root_id AS id, sum(count(*)) OVER up AS processes, min(min(start_ns)) OVER up AS start_ns,
  CASE WHEN sum(count(*) - count(end_ns)) OVER up = 0 THEN max(max(end_ns)) OVER up END AS end_ns,
  sum(sum(user_ns)) OVER up AS user_ns, sum(sum(system_ns)) OVER up AS system_ns,
  sum(sum(runnable_ns)) OVER up AS runnable_ns, max(max(max_rss_bytes)) OVER up AS max_rss_bytes,
  sum(sum(minor_faults)) OVER up AS minor_faults, sum(sum(major_faults)) OVER up AS major_faults,
  sum(sum(voluntary_switches)) OVER up AS voluntary_switches,
  sum(sum(involuntary_switches)) OVER up AS involuntary_switches,
  sum(sum(read_bytes)) OVER up AS read_bytes, sum(sum(written_bytes)) OVER up AS written_bytes,
  sum(sum(storage_read_bytes)) OVER up AS storage_read_bytes,
  sum(sum(storage_written_bytes)) OVER up AS storage_written_bytes
FROM member JOIN process USING (id) GROUP BY root_id
WINDOW up AS (PARTITION BY max(head_id) ORDER BY max(depth) DESC ROWS UNBOUNDED PRECEDING)
ORDER BY root_id;

CREATE VIEW threads AS
SELECT t.id, process_id, tid, s.text AS name, start_ns, end_ns, cpu_ns, runnable_ns, throttled_ns
FROM thread t LEFT JOIN string s ON s.id = name_id;

CREATE VIEW thread_renames AS
SELECT thread_id, time_ns, s.text AS name FROM renaming LEFT JOIN string s ON s.id = name_id;

CREATE VIEW stop_signals AS
SELECT t.process_id, time_ns, signal FROM stop_signal LEFT JOIN thread t ON t.id = thread_id;

CREATE VIEW memory_readings AS
SELECT t.process_id, time_ns, anonymous_bytes, file_bytes
FROM memory_reading LEFT JOIN thread t ON t.id = thread_id;

CREATE VIEW execs AS
SELECT process_id, time_ns, p.text AS path, argv, c.text AS cwd, uid, env, argv_bytes, is_cut,
  is_earlier
FROM exec LEFT JOIN string p ON p.id = path_id LEFT JOIN string c ON c.id = cwd_id;

CREATE VIEW failed_execs AS
SELECT process_id, time_ns, p.text AS path, errno, e.text AS error
FROM failed_exec LEFT JOIN string p ON p.id = path_id LEFT JOIN string e ON e.id = error_id;

CREATE VIEW file_accesses AS
SELECT t.process_id, time_ns, p.text AS path,
  CASE kind WHEN 0 THEN 'read' WHEN 1 THEN 'write' WHEN 2 THEN 'exec' WHEN 3 THEN 'rename'
    WHEN 4 THEN 'link' WHEN 5 THEN 'symlink' WHEN 6 THEN 'delete' WHEN 7 THEN 'missing'
    ELSE 'stat' END AS kind,
  o.text AS from_path, device, inode, generation, size, mtime_unix_ns, thread_id
FROM file_access LEFT JOIN thread t ON t.id = thread_id LEFT JOIN file f ON f.id = file_id
  LEFT JOIN string p ON p.id = path_id LEFT JOIN string o ON o.id = from_path_id;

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
    UNION SELECT stack_id FROM wait UNION SELECT waker_stack_id FROM wait)
  UNION ALL
  SELECT stack_id, depth + 1, s.parent_id, s.frame_id FROM walk JOIN stack s ON s.id = walk.parent_id)
SELECT stack_id, depth, frame_id FROM walk;

CREATE VIEW sources AS SELECT id, name, kind, unit, frequency, period FROM source;

CREATE VIEW samples AS
SELECT sample.id, time_ns, t.process_id, thread_id, p.text AS program, stack_id,
  k.frame_id AS leaf_frame_id, cpu, weight, o.name AS outcome, in_kernel, recovered,
  e.name AS event
FROM sample LEFT JOIN thread t ON t.id = thread_id LEFT JOIN string p ON p.id = program_id
  LEFT JOIN stack k ON k.id = stack_id LEFT JOIN outcome o ON o.id = outcome_id
  LEFT JOIN source e ON e.id = source_id;

CREATE VIEW branches AS
SELECT sample_id, position, from_frame_id, to_frame_id, mispredicted, cycles, time_ns, process_id,
  program
FROM branch JOIN samples ON samples.id = sample_id;

CREATE VIEW waits AS
SELECT w.id, w.start_ns, duration_ns, weight_ns, t.process_id, thread_id, p.text AS program,
  stack_id, o.name AS outcome, still_open, waker_thread_id, waker_stack_id,
  CASE reason WHEN 0 THEN 'lock' WHEN 1 THEN 'gil' WHEN 2 THEN 'sleep' WHEN 3 THEN 'child'
    WHEN 4 THEN 'pipe' WHEN 5 THEN 'socket' WHEN 6 THEN 'poll' WHEN 7 THEN 'disk'
    WHEN 8 THEN 'other' END AS reason,
  CASE waker_kind WHEN 0 THEN 'thread' WHEN 1 THEN 'timer' WHEN 2 THEN 'interrupt'
    WHEN 3 THEN 'kernel' WHEN 4 THEN 'outside' END AS waker,
  (SELECT name FROM outcome WHERE id = waker_outcome_id) AS waker_outcome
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

CREATE VIEW triggers AS
SELECT value AS kind, (SELECT value FROM setting WHERE key = 'trigger_ns') AS time_ns,
  (SELECT value FROM setting WHERE key = 'trigger_description') AS description,
  t.process_id, t.id AS thread_id,
  (SELECT value FROM setting WHERE key = 'trigger_call_id') AS probe_event_id
FROM setting
  LEFT JOIN thread t ON t.id = (SELECT value FROM setting WHERE key = 'trigger_thread_id')
WHERE key = 'trigger';
