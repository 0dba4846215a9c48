"""Values as people read them: addresses, flags, paths and Go's interfaces."""

import re
import shutil

import pytest
from harness import IN_GUEST, PROGRAMS, emberline, one_line, run, trace

pytestmark = pytest.mark.guest
READABLE = PROGRAMS / "readable"
OFFERED = ["[::1]:80", "[fe80::1%3]:80", "/run/\033x.sock", r"@a\x00b", "/e", "AF_UNSPEC", None]


@pytest.fixture(scope="module", autouse=True)
def loopback():
    if IN_GUEST:
        run("busybox", "ip", "link", "set", "lo", "up")


def text(*arguments, command):
    emberline("trace", "-o", "text", *arguments, "--", *command)
    with open("text") as file:
        return file.read()


@pytest.mark.short
def test_socket_addresses():
    calls = trace(
        "syscall:connect:uservaddr",
        "syscall:accept4:upeer_sockaddr/a",
        "syscall:getsockname",
        f"uprobe:{READABLE}[dial]:address/a",
        command=[READABLE],
    )
    server, client = (f"127.0.0.1:{port}" for port in calls.result.stdout.split())
    connects = calls.values("connect")
    assert [each["uservaddr/a"] for each in connects] == [server, server, *OFFERED]
    assert all(re.fullmatch("0x[0-9a-f]+", each["uservaddr"]) for each in connects)
    assert calls.values("getsockname")[0]["usockaddr/a"] == server
    # The second had no room for its address, and the third failed.
    accepted = [each["upeer_sockaddr"] for each in calls.values("accept4")]
    assert accepted == [client, "AF_INET", None]
    # A function is not told the address's size.
    dialled = [each["address"] for each in calls.values("dial")]
    assert dialled == [*OFFERED[:3], "@a", "/e", None, None]


def test_an_address_is_filled_in_after_other_calls_on_the_cpu():
    calls = trace("syscall:recvfrom:addr/a", "syscall:sendto", command=[READABLE, "waits"])
    assert calls.values("recvfrom") == [{"addr": f"127.0.0.1:{int(calls.result.stdout)}"}] * 3


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("~ 127.*", ["server"] * 2),
        ("== 127.0.0.1", ["server"] * 2),
        ("~ *:80", OFFERED[:2]),
        ("~ *:12133", []),  # the bytes of "/e"
        ("== [::1]:80", OFFERED[:1]),
        ("~ /run/*.sock", OFFERED[2:3]),
        ("~ @a?b", OFFERED[3:4]),
        ("!~ *:*", OFFERED[2:6]),
        ("== null", [None]),
    ],
)
def test_conditions_on_socket_addresses(condition, expected):
    where = f"--where=uservaddr {condition}"
    calls = trace("syscall:connect:uservaddr/a", where, command=[READABLE])
    names = {f"127.0.0.1:{calls.result.stdout.split()[0]}": "server"}
    found = [each["uservaddr"] for each in calls.values("connect")]
    assert [names.get(each, each) for each in found] == expected


def test_condition_on_an_address_that_is_filled_in():
    where = "--where=addr ~ 127.0.*.1:*"
    calls = trace("syscall:recvfrom:ret", where, command=[READABLE, "waits"])
    assert calls.values("recvfrom") == [{"ret": 1}] * 3


def test_socket_addresses_in_text():
    output = text("syscall:connect:uservaddr,uservaddr[0],uservaddr/*", command=[READABLE])
    assert "uservaddr=[::1]:80 uservaddr[0]=[::1]:80 uservaddr/*=0x" in output
    assert r"uservaddr=/run/\x1bx.sock " in output and "\033" not in output
    assert "uservaddr=0x0 " in output


@pytest.mark.host
def test_address_that_the_c_library_takes(tmp_path):
    shutil.copy(re.search(r"/\S+/libc\.so\.6", run("cat", "/proc/self/maps").stdout)[0], tmp_path)
    command = ["env", f"LD_LIBRARY_PATH={tmp_path}", READABLE]
    assert " addr=[::1]:80 len=28 " in text("uprobe:./libc.so.6[connect]", command=command)


@pytest.mark.short
def test_paths_of_descriptors_are_those_in_proc():
    calls = trace("syscall:fsync:fd,fd/p", command=[READABLE, "files"])
    expected = [line or None for line in calls.result.stdout.splitlines()]
    assert [each["fd/p"] for each in calls.values("fsync")] == expected
    assert len(expected) == 14 and len(expected[-2]) > 3500 and expected[-1] is None
    assert calls.values("fsync")[11] == {"fd": 999, "fd/p": None}


def test_paths_of_results_and_in_conditions(tmp_path):
    calls = trace(
        "syscall:openat:ret/p", "--where", "ret/p ~ */doo?ed", command=[READABLE, "files"]
    )
    assert calls.values("openat") == [{"ret": f"{tmp_path}/doomed"}]


FLAGS = {
    "openat:flags": [
        "O_WRONLY|O_CREAT|O_TRUNC|O_CLOEXEC",
        "O_RDONLY|O_NOFOLLOW|O_DIRECTORY",
        "O_RDWR|O_SYNC|O_DIRECT",
        "O_RDWR|O_TMPFILE",
        "O_RDONLY|O_DSYNC|0x40000000",
    ],
    "lseek:whence": ["SEEK_END"],
    "flock:cmd": ["LOCK_EX|LOCK_NB"],
    "fcntl:cmd": ["F_DUPFD_CLOEXEC"],
    "faccessat2:mode,flags": ["R_OK|W_OK", "AT_EACCESS"],
    "unlinkat:flag": ["AT_REMOVEDIR"],
    "mmap:prot,flags": ["PROT_NONE", "MAP_PRIVATE|MAP_ANONYMOUS|MAP_NORESERVE"],
    "madvise:behavior": ["MADV_DONTNEED"],
    "socket:family,type": ["AF_UNIX", "SOCK_DGRAM|SOCK_CLOEXEC|SOCK_NONBLOCK"],
    "sendto:flags": ["MSG_DONTWAIT|MSG_NOSIGNAL"],
    "epoll_ctl:op": ["EPOLL_CTL_DEL"],
    "futex:op": ["FUTEX_WAKE|FUTEX_PRIVATE_FLAG"],
    "kill:sig": ["SIGWINCH"],
    "clone:clone_flags": ["CLONE_CHILD_CLEARTID|CLONE_CHILD_SETTID|SIGCHLD"],
    "wait4:options": ["WCONTINUED|__WALL"],
}


@pytest.mark.short
def test_flags_are_spelt_out():
    output = text(*[f"syscall:{spec}" for spec in FLAGS], command=[READABLE, "flags"])
    for spec, expected in FLAGS.items():
        lines = "\n".join(re.findall(f"syscall:{spec.split(':')[0]} .*", output))
        assert re.findall(r"=(\S+)", lines)[-len(expected) :] == expected


@pytest.mark.host
def test_strace_spells_those_flags_the_same():
    output = run("strace", READABLE, "flags").stderr
    for spec, expected in FLAGS.items():
        lines = "\n".join(re.findall(rf"^{spec.split(':')[0]}\(.*", output, re.M))
        words = [set(each.split("|")) for each in re.findall(r"[\w|]+", lines)]
        for each in expected:
            assert set(each.replace("|FUTEX_PRIVATE_FLAG", "_PRIVATE").split("|")) in words


def test_flags_stay_numbers_in_json_and_with_a_format():
    assert trace("syscall:kill:sig", command=[READABLE, "flags"]).values("kill") == [{"sig": 28}]
    output = text("syscall:kill:sig/d,sig/x", command=[READABLE, "flags"])
    assert "sig=28 sig/x=0x1c" in output


@pytest.mark.parametrize(
    ("condition", "names"),
    [("flags & o_creat | O_NOFOLLOW", ["made", "."]), ("flags == O_RDWR|O_TMPFILE", ["absent"])],
)
def test_conditions_take_names(condition, names):
    calls = trace("syscall:openat:filename", "--where", condition, command=[READABLE, "flags"])
    assert [each["filename"] for each in calls.values("openat")] == names


@pytest.mark.host
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["syscall:openat", "--where", "flags & O_RDONLY"], "O_RDONLY is 0"),
        (["syscall:openat", "--where", "flags & O_CREATE"], "O_CREAT?"),
        (["syscall:openat", "--where", "flags & O_CREAT|"], "expected a number"),
        (["syscall:openat:filename/p"], "/p does not suit"),
        (["syscall:openat:flags/a"], "/a does not suit"),
        (["syscall:connect", "--where", "uservaddr/a == 0"], "expected a socket address"),
        (["syscall:connect", "--where", "uservaddr/s ~ 127.*"], "without /s"),
        (["syscall:connect", "--where", "uservaddr > 10.0.0.1"], "compared with ==, !="),
        *(
            (["syscall:connect", "--where", f"uservaddr {each}"], "expected a socket address")
            for each in ["== 127.*", "~ 12*", "~ 1.*.1", "~ *:65536", "~ [::1", "== localhost"]
        ),
    ],
)
def test_misuse(arguments, message):
    assert message in one_line(emberline("trace", *arguments, "--", "true", status=125))


@pytest.mark.parametrize("name", ["interfaces", "interfaces-pie"])
def test_go_interfaces_have_the_types_that_go_prints(name):
    program = PROGRAMS / name
    specs = [f"uprobe:{program}[main.{each}]" for each in ["attempt", "keep", "name", "explain"]]
    calls = trace(*specs, command=[program])
    errors = [each["ret"]["r1"] for each in calls.values("main.attempt")]
    kept = [each["value"] for each in calls.values("main.keep")]
    # The last is made by reflection, and is in no file.
    *printed, _ = calls.result.stdout.splitlines()
    assert [each["type"] or "<nil>" for each in errors + kept] == [*printed, "<nil>"]
    assert errors[0] == {"tab": "0x0", "data": "0x0", "type": None}

    output = text(*specs, command=[program])
    assert "ret={r0=0, r1=nil}" in output and "ret={r0=3, r1=*fs.PathError(0x" in output
    assert "value=main.point(0x" in output and "value={_type=0x" in output
    assert "number=2 (ENOENT)" in output


def totals(spec, key, command):
    lines = trace(spec, "--by", key, command=command)
    return {each["key"][key.split("/")[0]]: each["count"] for each in lines}


def test_keys_are_addresses_and_types_and_not_where_they_are():
    counts = totals("syscall:connect", "uservaddr", [READABLE])
    assert [counts.pop(each) for each in OFFERED] == [1] * len(OFFERED)
    assert [(key.split(":")[0], count) for key, count in counts.items()] == [("127.0.0.1", 2)]
    assert totals("syscall:write", "fd/p", ["sh", "-c", "exec >/dev/null; echo; echo"]) == {
        "/dev/null": 2
    }

    program = PROGRAMS / "interfaces"
    types = ["nil", "*errors.errorString", "*fmt.wrapError", "*fs.PathError"]
    assert totals(f"uprobe:{program}[main.attempt]", "ret.r1", [program]) == dict.fromkeys(types, 1)


def test_go_errors_compare_with_nil():
    program = PROGRAMS / "interfaces"
    spec = f"uprobe:{program}[main.attempt]:which"
    calls = trace(spec, "--where", "ret.r1 != nil", command=[program])
    assert [each["which"] for each in calls.values("main.attempt")] == [1, 2, 3]
