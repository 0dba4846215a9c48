"""PHP, unmodified."""

import re
import shutil
import socket
import struct
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    IS_ARM,
    RUNTIME_SOURCES,
    Recording,
    Stacks,
    background,
    run,
    source_line,
    wait_until,
)

SCRIPT = RUNTIME_SOURCES / "shapes.php"
MAIN = r"^\{main\} shapes\.php"
CALLBACK = (
    rf"{MAIN};callback;class@anonymous::run;Shape::make;array_map;"
    r"(Shape::\{closure\}|\{closure:Shape::make\(\):\d+\});Shape::__construct;burn"
)
OPCACHE = ["-dopcache.enable_cli=1", "-dopcache.file_update_protection=0"]
# Generated code is not unwound on arm64.
WHOLE_IF_GENERATED = 0 if IS_ARM else 0.98


@pytest.fixture(params=["system", pytest.param("8.5", marks=pytest.mark.runtimes)])
def php(request):
    if request.param == "system":
        return "/usr/bin/php"
    return request.getfixturevalue("runtimes") / f"php{request.param}/bin/php"


def php_only(stacks):
    kept = Stacks()
    for stack, count in stacks.items():
        kept[";".join(re.findall(r"([^;]*)_\[j\]", stack)).replace("Shapes\\", "")] += count
    return kept


def test_frames_lie_among_the_native_ones(record, php):
    recording = record(php, SCRIPT, "callback", "300")
    stacks = recording.stacks().where("burn_")
    php_only(stacks).assert_mostly(CALLBACK, least=200)
    order = r";_start;.*;execute_ex;\{main\}.*;array_map_\[j\];.*;execute_ex;[^;]*\{closure"
    stacks.assert_mostly(order)
    recording.assert_complete(0.99)

    def lines(function):
        rows = recording.rows("SELECT * FROM frames WHERE function = ?", f"Shapes\\{function}")
        assert {(row["file"], row["kind"]) for row in rows} == {(str(SCRIPT), "interpreted")}
        return {row["line"] for row in rows}

    hot = source_line("shapes.php", "hot line")
    assert {hot - 1, hot} <= lines("burn") <= set(range(hot - 4, hot + 5))
    assert source_line("shapes.php", "in a method") in lines("Shape::__construct")


@pytest.mark.parametrize(
    "shape, chain",
    [
        ("generators", "iterator_to_array;outermost;between;innermost"),
        ("fiber", "Fiber::start"),
    ],
)
def test_callers_that_are_not_on_the_chain_of_frames(record, php, shape, chain):
    stacks = php_only(record(php, SCRIPT, shape, "150").stacks())
    stacks.where("burn").assert_mostly(f"{MAIN};{shape};{chain};burn", least=75)


@pytest.mark.parametrize("mode", ["tracing", "function"])
def test_compiled_scripts(record, php, mode):
    options = [*OPCACHE, f"-dopcache.jit={mode}", "-dopcache.jit_buffer_size=16M"]
    recording = record(php, *options, SCRIPT, "callback", "300")
    stacks = recording.stacks().where("burn_")
    php_only(stacks).assert_mostly(CALLBACK, least=200)
    order = r";_start;.*\{main\}.*;array_map_\[j\];.*;zend_call_function;[^;]*\{closure"
    stacks.assert_mostly(order, WHOLE_IF_GENERATED)


def test_compiled_regular_expressions(record, php):
    stacks = record(php, SCRIPT, "pattern", "200").stacks().where(r"\\pattern_")
    chain = r";_start;.*pcre2_jit_match[^;]*;\[regular expression\]"
    stacks.assert_mostly(chain, 0.9 * WHOLE_IF_GENERATED, 100)


def test_waits(record):
    recording = record("php", SCRIPT, "doze", "200", options=["--off-cpu"])
    longest, _ = php_only(recording.stacks("--metric", "off-cpu")).most_common(1)[0]
    assert re.match(f"{MAIN};doze;usleep$", longest)


def request(number):
    """Has FPM run the script, by the FastCGI protocol."""
    values = {"SCRIPT_FILENAME": str(SCRIPT), "REQUEST_METHOD": "GET", "NUMBER": str(number)}
    pairs = b"".join(
        struct.pack(">2I", len(key) | 1 << 31, len(value) | 1 << 31) + (key + value).encode()
        for key, value in values.items()
    )
    with socket.socket(socket.AF_UNIX) as server:
        server.connect("socket")
        for kind, body in [(1, struct.pack(">H6x", 1)), (4, pairs), (4, b""), (5, b"")]:
            server.sendall(struct.pack(">2B2H2x", 1, kind, 1, len(body)) + body)
        assert b"Content-type" in server.makefile("rb").read()


@pytest.mark.parametrize(
    "options", [["-dopcache.enable=0"], [*OPCACHE, "-dopcache.huge_code_pages=1"]]
)
def test_joining_fpm_whose_requests_reuse_addresses(options, readers, monkeypatch):
    # FPM is only unpacked, and borrows the list of extensions, such as opcache.
    monkeypatch.setenv(
        "PHP_INI_SCAN_DIR", run("php", "-r", "echo PHP_CONFIG_FILE_SCAN_DIR;").stdout
    )
    pool = f"listen = {Path.cwd()}/socket\npm = static\npm.max_children = 1"
    Path("fpm.conf").write_text(f"[global]\nerror_log = {Path.cwd()}/log\n[www]\n{pool}\n")
    fpm = next(readers.glob("usr/sbin/php-fpm*"))
    recording = Recording("emberline.ember")
    with background(fpm, "-F", "-R", "-y", "fpm.conf", *options) as server:
        wait_until(lambda: Path("log").exists() and "ready" in Path("log").read_text())
        request(99)
        with background(EMBERLINE, "record", "-p", str(server.pid)) as recorder:
            wait_until(lambda: recording.has_committed("SELECT count(*) FROM processes"))
            for number in range(10, 22):
                request(number)
            recorder.terminate()
            recorder.wait()
    master, worker = recording.column("SELECT title FROM processes")
    assert master.startswith("php-fpm: master process (") and worker == "php-fpm: pool www"
    stacks = php_only(recording.stacks()).where("burn")
    stacks.assert_all(rf"{MAIN};request;(odd;made_\d[13579]|even;made_\d[02468]);burn", 150)
    assert len({re.search(r"made_\d+", stack)[0] for stack in stacks}) >= 9
    recording.assert_complete(0.99)


def test_an_unknown_version_is_refused(record):
    shutil.copy("/usr/bin/php", "php")
    Path("php").write_bytes(re.sub(rb"API20(\d{6},NTS)", rb"API99\1", Path("php").read_bytes()))
    recording = record("./php", "-n", SCRIPT, "callback", "150")
    assert not recording.stacks().where(r"_\[j\]")
    assert recording.counters()["interpreted.unknown_version"] > 50
