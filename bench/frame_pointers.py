"""Samples processes with frame_pointers.bpf.c until it is killed: frame_pointers.py --pid=PID..."""

import ctypes
import platform
import signal
import struct
import sys
from pathlib import Path

from measure import output

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}[platform.machine()]
PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, ATTRIBUTES_SIZE = 1, 0, 64
PERIOD_NS = 10**9 // 999


def checked(pointer: int | None) -> ctypes.c_void_p:
    if not pointer:
        raise OSError(ctypes.get_errno(), "libbpf has failed")
    return ctypes.c_void_p(pointer)


def main() -> None:
    source = Path(__file__).with_suffix(".bpf.c")
    headers = f"-idirafter/usr/include/{platform.machine()}-linux-gnu"
    output("clang", "--target=bpf", "-O2", "-g", headers, "-c", source, "-o", "peer.o")

    libbpf = ctypes.CDLL("libbpf.so.1", use_errno=True)
    open_object, attach = libbpf.bpf_object__open, libbpf.bpf_program__attach_perf_event
    find_program = libbpf.bpf_object__find_program_by_name
    open_object.restype = find_program.restype = attach.restype = ctypes.c_void_p
    programs = checked(open_object(b"peer.o"))
    if error := libbpf.bpf_object__load(programs):
        raise OSError(-error, f"cannot load {source}")

    attributes = struct.pack(
        "IIQQ", PERF_TYPE_SOFTWARE, ATTRIBUTES_SIZE, PERF_COUNT_SW_CPU_CLOCK, PERIOD_NS
    ).ljust(ATTRIBUTES_SIZE, b"\0")
    for argument in sys.argv[1:]:
        pid = int(argument.removeprefix("--pid="))
        event = ctypes.CDLL(None).syscall(PERF_EVENT_OPEN, attributes, pid, -1, -1, 0)
        checked(attach(checked(find_program(programs, b"on_tick")), event))
    signal.pause()


if __name__ == "__main__":
    main()
