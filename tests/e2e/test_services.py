"""The report of a service: its threads, what they waited for, and who woke them."""

import re
from pathlib import Path

import pytest
from harness import PROGRAMS, SANITIZED, emberline, one_line, run
from released_outputs import FIXTURES
from saved import also_fresh

WAKERS = ["--metric", "wakers"]
ROUNDS = 12
# Three threads wait in each round for the 110 ms that compact has the lock, or on a busy machine,
# for longer.
LEAST_LOCKED_NS = 0.8 * 3 * ROUNDS * 110e6
TIME = r"[\d.]+ m?s"


@pytest.fixture
def service(saved):
    return saved("service", PROGRAMS / "service", str(ROUNDS), options=["--off-cpu"])


def text_of(recording, *options):
    return run(SANITIZED, "report", recording.path, *options).stdout


def section(text, heading):
    (found,) = [each for each in text.split("\n\n") if each.startswith(heading)]
    return found


def groups_of(recording, *options):
    return {each["task"] or each["name"]: each for each in recording.report(*options)["threads"]}


def test_like_threads_are_grouped(service):
    groups = groups_of(service)
    counts = {name: group["count"] for name, group in groups.items()}
    assert counts == {"worker-*": 3, "compact": 1, "tick": 1, "service": 1, "spare-*": 200}
    assert [groups[name]["is_idle"] for name in ["worker-*", "compact", "tick"]] == [0, 0, 1]
    assert groups["compact"]["hottest_function"] == "compact"

    workers = service.rows("SELECT * FROM threads WHERE name LIKE 'worker-%'")
    assert groups["worker-*"]["tids"] == [each["tid"] for each in workers]
    for column in "cpu_ns", "runnable_ns":
        assert groups["worker-*"][column] == sum(each[column] for each in workers)
    blocked = service.value("SELECT sum(weight_ns) FROM waits")
    assert sum(each["blocked_ns"] for each in groups.values()) == pytest.approx(blocked, rel=1e-4)
    assert groups["worker-*"]["reasons"]["lock"] > LEAST_LOCKED_NS
    assert groups["compact"]["reasons"]["sleep"] > ROUNDS * 90e6
    # To the kernel these are futexes too, but they are not locks.
    for name in "tick", "spare-*":
        assert groups[name]["reasons"]["condition"] > 0.9 * groups[name]["blocked_ns"]


@also_fresh
def test_the_report_names_the_culprit(service):
    text = text_of(service)
    threads = text.split("\n\n")[1].splitlines()
    assert threads[0].startswith("Threads") and len(threads) <= 6, text
    assert re.search(rf"^  worker-\* ×3 .* {TIME}  lock \d\d+%", "\n".join(threads), re.M), text
    assert re.match(r"  20\d idle, .*spare-\* ×200", threads[-1]), text

    blocked = section(text, "Blocked").splitlines()
    assert re.fullmatch(
        rf"  serve waited {TIME} for a lock that leave_table released", blocked[1]
    ), text
    assert re.fullmatch(r" +waiter  service: \w*pthread_mutex_lock < serve", blocked[2]), text
    assert re.fullmatch(
        r" +waker   service: \w*mutex_unlock\w* < leave_table < compact", blocked[3]
    )
    assert re.search(rf"^  compact waited {TIME} in a sleep$", text, re.M), text
    # On a busy machine, main's wait for the pool to start is long enough to be listed too.
    waiters = [line for line in blocked if not re.match(r"  main waited| +waker ", line)]
    assert [line for line in waiters if "stand_by" in line] == blocked[-1:]
    assert "schedule" not in "".join(blocked)

    cause = service.report()["waits"]["causes"][0]
    assert (cause["function"], cause["reason"], cause["is_idle"]) == ("serve", "lock", False)
    assert cause["blocked_ns"] > LEAST_LOCKED_NS
    # Two of the three were woken by another that had waited as long, which is not to blame.
    assert cause["wakers"][0]["blocked_ns"] > 0.9 * cause["blocked_ns"]


def test_an_idle_thread_is_explained_when_it_is_chosen(service):
    tid = str(groups_of(service)["tick"]["tids"][0])
    text = text_of(service, "--thread", tid)
    assert re.search(rf"tick waited {TIME} on a condition until a timer woke it", text), text


def test_the_parts_of_a_wait_go_to_its_waker(service):
    """The agent cuts a wait at the end of each interval."""
    cut = service.altered(
        """CREATE TEMP TABLE whole AS SELECT * FROM wait; DELETE FROM wait;
        INSERT INTO wait (id, start_ns, duration_ns, weight_ns, thread_id, program_id, stack_id,
            outcome_id, still_open, reason)
        SELECT 2 * id - 1, start_ns, duration_ns / 2, weight_ns / 2, thread_id, program_id,
            stack_id, outcome_id, 1, reason FROM whole;
        UPDATE whole SET id = 2 * id, start_ns = start_ns + duration_ns / 2,
            duration_ns = duration_ns / 2, weight_ns = weight_ns / 2;
        INSERT INTO wait SELECT * FROM whole"""
    )
    whole, parts = (each.report()["waits"]["causes"][0]["wakers"][0] for each in (service, cut))
    assert parts == whole | {"blocked_ns": pytest.approx(whole["blocked_ns"], rel=0.001)}


def test_a_lock_of_a_file_is_a_lock(record):
    Path("files.py").write_text(
        "import fcntl, threading, time\n"
        "def second(): fcntl.flock(other, fcntl.LOCK_EX)\n"
        "def first(): time.sleep(0.3); fcntl.flock(mine, fcntl.LOCK_UN)\n"
        "mine, other = open('lock', 'w'), open('lock')\n"
        "fcntl.flock(mine, fcntl.LOCK_EX)\n"
        "threading.Thread(target=second).start()\nfirst()\n"
    )
    text = text_of(record("/usr/bin/python3", "-S", "files.py", options=["--off-cpu"]))
    assert re.search(rf"second waited {TIME} for a lock that first released", text), text


def test_a_thread_that_ends_the_process_releases_no_lock(record):
    Path("stuck.py").write_text(
        "import os, threading, time\n"
        "(lock := threading.Lock()).acquire()\n"
        "def stuck(): lock.acquire()\n"
        "threading.Thread(target=stuck).start()\ntime.sleep(0.3)\nos._exit(0)\n"
    )
    text = text_of(record("/usr/bin/python3", "-S", "stuck.py", options=["--off-cpu"]))
    assert re.search(rf"stuck waited {TIME} for a lock until a signal woke it", text), text


def test_a_lock_that_is_tried_again_is_one_wait(record):
    Path("retry.py").write_text(
        "import threading, time\n"
        "(lock := threading.Lock()).acquire()\n"
        "def retry():\n    while not lock.acquire(timeout=0.3): pass\n"
        "def hold(): time.sleep(0.75); lock.release()\n"
        "threading.Thread(target=retry).start()\nhold()\n"
    )
    recording = record("/usr/bin/python3", "-S", "retry.py", options=["--off-cpu"])
    cause = recording.report()["waits"]["causes"][0]
    assert (cause["function"], cause["reason"]) == ("retry", "lock")
    assert [each["function"] for each in cause["wakers"]] == ["hold"], cause


def test_a_timer_that_interrupts_an_exit_is_no_child(record):
    """Each child spends much of its time exiting, on the CPU on which the timeouts fire."""
    Path("exits.py").write_text(
        "import os, threading\n"
        "def tick():\n    while True: threading.Event().wait(0.002)\n"
        "threading.Thread(target=tick, daemon=True).start()\n"
        "for _ in range(60):\n"
        "    os.system('exec dd if=/dev/zero of=/dev/null bs=32M count=1 status=none')\n"
    )
    recording = record(
        "taskset", "-c", "0", "/usr/bin/python3", "-S", "exits.py", options=["--off-cpu"]
    )
    reasons = recording.column("SELECT reason FROM waits WHERE waker = 'timer'")
    assert len(reasons) > 20 and "child" not in reasons


def test_markdown_has_threads_and_causes(service):
    hostile = service.altered("UPDATE string SET text = 'a|<b>' WHERE text = 'serve'")
    text = text_of(hostile, "--markdown")
    assert re.search(rf"^\| `worker-\* ×3` \|.*\| {TIME} \| lock \d+%", text, re.M), text
    assert re.search(rf"^- <code>a&#124;&#60;b&#62;</code> waited {TIME} for a lock", text, re.M)


def test_threads_without_waits(saved):
    recording = saved("service", PROGRAMS / "service", "3")
    (workers,) = [each for each in recording.report()["threads"] if each["name"] == "worker-*"]
    assert workers["blocked_ns"] > 0.8 * 3 * 3 * 110e6
    assert workers["reasons"] == {} and not workers["is_idle"]
    assert "record with --off-cpu" in section(text_of(recording), "Threads")


def test_only_a_build_leads_with_its_path(saved_build, saved):
    for style in [], ["--markdown"]:
        assert "Threads" not in text_of(saved_build, *style)
    server = saved("server", "sh", "-c", f"{PROGRAMS}/shapes-gcc plain 60000 & sleep .5; kill $!")
    for style in [], ["--markdown"]:
        text = text_of(server, *style)
        assert "Threads" in text and "Critical path" not in text
    assert server.report()["critical_path"]


def test_a_wait_for_the_gil_says_so(record):
    Path("hog.py").write_text(
        "import threading, time\n"
        "def hog():\n    while True: pass\n"
        "def answer():\n    for _ in range(40): time.sleep(0.0001)\n"
        "threading.Thread(target=hog, daemon=True).start()\nanswer()\n"
    )
    recording = record("/usr/bin/python3", "-S", "hog.py", options=["--off-cpu"])
    text = text_of(recording)
    assert re.search(rf"answer waited {TIME} for the GIL, while hog ran the most", text), text
    gil = r"(take_gil|PyEval_RestoreThread)\S*"
    assert re.search(rf"waiter  python3: {gil} < answer", text), text
    paths = [" < ".join(each["calls"]) for each in recording.report()["waits"]["top_paths"]]
    assert any(re.search(rf"futex.* < {gil} < answer", path) for path in paths), paths


@also_fresh
def test_stacks_of_wakers(service):
    stacks = service.stacks(*WAKERS, inlined=True)
    assert stacks.total() == service.stacks("--metric", "off-cpu").total()
    assert all(stack.count(";--;") == 1 for stack in stacks)
    locked = stacks.where(r"^service;.*;serve;\w*pthread_mutex_lock;.*schedule_\[k\];--;")
    blamed = locked.where(
        r";--;.*wake.*_\[k\];.*mutex_unlock.*;leave_table_\[i\];compact;start_thread;.*;service$"
    )
    assert blamed.total() > 0.8 * LEAST_LOCKED_NS / 3000, locked.most_common(3)
    slept = stacks.where(r";compact;usleep;.*;--;.*\[timer\]$")
    assert slept.total() > ROUNDS * 90_000, stacks.where(";usleep;")


def test_wakers_in_report_diff_and_exports(service, pprof):
    report = service.report(*WAKERS, "--thread", "worker-*")
    assert {each["function"] for each in report["top_functions"][:2]} == {"serve", "leave_table"}
    text = text_of(service, *WAKERS, "--thread", "worker-*")
    assert re.search(rf"% +{TIME}  leave_table +service", section(text, "Time blocked")), text

    slower = service.altered(
        "UPDATE wait SET weight_ns = 20 * weight_ns WHERE waker_thread_id ="
        f" (SELECT id FROM thread WHERE tid = {groups_of(service)['compact']['tids'][0]})"
        " AND thread_id IN (SELECT id FROM threads WHERE name LIKE 'worker-%')"
    )
    for metric, heading, function in [
        ("wakers", "Wakers", "leave_table"),
        ("off-cpu", "Functions", "serve"),
    ]:
        text = run(SANITIZED, "diff", service.path, slower.path, "--metric", metric).stdout
        grown = section(text, f"{heading} that grew").splitlines()[1]
        assert re.fullmatch(rf" +{TIME} +{TIME} +\+{TIME} .*  {function} \(service\)", grown), text

    for name in ["svg", "pprof"]:
        run(SANITIZED, "export", service.path, *WAKERS, "-f", name, "-o", name)
    assert re.search(
        rf"<title>leave_table, inlined in service: {TIME} blocked", Path("svg").read_text()
    )
    assert f"of {service.stacks(*WAKERS).total()}us total" in pprof("-top", "-unit=us", "pprof")
    traces = pprof("-traces", "pprof")
    assert re.search(r"\n +compact\n +leave_table\n(.*\n)+? +--\n(.*\n)+? +serve\n", traces)


def test_an_old_recording_has_no_wakers():
    result = emberline("report", FIXTURES / "version-1.ember", *WAKERS, status=1)
    assert "waits but not their wakers" in one_line(result)


@pytest.mark.parametrize("column", ["thread", "program", "stack", "outcome"])
def test_a_waker_that_is_missing_is_damage(service, column):
    damaged = service.altered(f"UPDATE wait SET waker_{column}_id = 1e9 WHERE id = 5")
    assert "damaged" in one_line(run(SANITIZED, "report", damaged.path, *WAKERS, status=1))


def test_the_scheduler_heads_no_list(saved):
    command = ["taskset", "-c", "0", PROGRAMS / "waits", "switches", "100000"]
    recording = saved("switches", *command)
    stacks = recording.stacks()
    scheduling = stacks.where(r";(schedule|__wake_up\w*)_\[k\]").without(";asm_|irq_").total()
    assert scheduling > 0.05 * stacks.total()
    heading, *rows = section(text_of(recording, "-n", "50"), "Top functions").splitlines()
    share = float(re.search(r"([\d.]+)% in the scheduler is not listed", heading)[1])
    assert share == pytest.approx(100 * scheduling / stacks.total(), abs=5)
    assert not [row for row in rows if re.search("schedule |task_switch|try_to_wake_up", row)]


def test_narrowed_output_says_so(service):
    pid = service.value("SELECT pid FROM processes")
    options = ["--thread", "worker-*", "--program", "service", "-p", str(pid), "--to", "1s"]
    said = f"thread 'worker-*' in service in PID {pid} from 0.000 s to 1.000 s"
    assert service.report(*options)["narrowed_to"] == said
    assert service.report()["narrowed_to"] is None
    assert list(groups_of(service, *options)) == ["worker-*"]
    for style in [], ["--markdown"]:
        assert said in text_of(service, *options, *style)
    assert text_of(service, *options, "--tree").startswith(f"Only service in PID {pid} from")
    for name in "svg", "firefox", "perfetto":
        emberline("export", service.path, "--thread", "worker-*", "-f", name, "-o", name)
        assert re.search(rb"thread ('|&#39;)worker-\*", Path(name).read_bytes()), name
    for style in [], ["--markdown"], ["-o", "-"]:
        compared = emberline("diff", service.path, service.path, "--program", "service", *style)
        assert "service, of: " in compared.stdout


@pytest.mark.parametrize("command", [["report"], ["export", "-o", "out.svg"]])
def test_a_thread_that_matches_nothing_lists_the_threads(service, command):
    error = one_line(run(SANITIZED, *command, service.path, "--thread", "wroker", status=1))
    assert "no thread matches 'wroker'" in error and not Path("out.svg").exists()
    assert re.search(r"'worker-\*' \(TID \d+ and 2 more\)", error), error
    assert re.search(r"'spare-\*' \(TID \d+ and 199 more\)", error), error


def test_a_group_keeps_the_numbers_that_its_threads_share(service):
    pool = service.altered(
        "UPDATE string SET text = replace(text, 'worker', 'pool-17') WHERE text LIKE 'worker-_'"
    )
    assert groups_of(pool)["pool-17-*"]["count"] == 3


def test_a_thread_is_found_by_its_whole_name(service):
    cut = service.altered("UPDATE string SET text = 'pool[a] request' WHERE text = 'worker-1'")
    assert list(groups_of(cut, "--thread", "pool[a] request handler")) == ["pool[a] request"]
