"""Burns CPU under a known chain of calls: shapes.py SHAPE MILLISECONDS."""

import sys
import threading
import time
import zlib

BUDGET = int(sys.argv[2]) / 1000


def burn():
    end = time.thread_time() + BUDGET
    while time.thread_time() < end:
        sum = 0
        for i in range(20000):  # hot line
            sum += i * i  # hot line


def compress():
    """In an extension, and without the interpreter's lock."""
    data = bytes(range(256)) * 4000
    end = time.thread_time() + BUDGET
    while time.thread_time() < end:
        zlib.compress(data)


def nothing():
    pass


def call_often():
    end = time.thread_time() + BUDGET
    while time.thread_time() < end:
        for _ in range(20000):
            nothing()


class Shape:
    def __init__(self, work):
        inner(work)  # in a method


def inner(work):
    work()


def middle(work):
    Shape(work)


def outer(work=burn):
    middle(work)


def généré_函数():
    yield outer()


def deep(depth):
    return deep(depth - 1) if depth else outer()


def threads():
    idle = threading.Event()
    for _ in range(100):
        threading.Thread(target=idle.wait, daemon=True).start()
    workers = [threading.Thread(target=outer, args=[work]) for work in (burn, compress)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def reuse():
    """Each function is freed before the next is made, in the same place."""
    global BUDGET
    BUDGET /= 20
    for number in range(20):
        names = {"burn": burn}
        source = f"def made_{number:02}(): burn()\nmade_{number:02}()"
        exec(compile(source, f"file_{number:02}", "exec"), names)
        names.clear()


def subinterpreter():
    from concurrent import interpreters

    interpreters.create().exec("def inside():\n for _ in range(9000000): pass\ninside()")


{
    "subinterpreter": subinterpreter,
    "plain": outer,
    "callback": lambda: sorted([1], key=lambda _: outer()),
    "calls": lambda: outer(call_often),
    "generator": lambda: list(généré_函数()),
    "deep": lambda: deep(500),
    "too_deep": lambda: deep(900),
    "threads": threads,
    "reuse": reuse,
}[sys.argv[1]]()
