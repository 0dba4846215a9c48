"""Writes two small heaps for the V8 target: one with optimised code, and one with baseline code."""

import struct
from pathlib import Path

SHARED, SCRIPT, SCOPE, BYTECODE, CODE, STREAM, BYTES, ARRAY = 129, 131, 133, 134, 135, 136, 137, 139
ONE_BYTE, CONS, SLICED = 8, 9, 11
# Lower words are not taken for the pointers with which a stream begins.
LOWEST = 4096


def smi(number):
    return number << 32


def make_heap(is_baseline):
    heap = bytearray(LOWEST).replace(b"\0", b"\1", 32)

    def add(kind, *words, tail=b""):
        heap.extend(struct.pack("<2Q", 0, smi(kind)))
        start = len(heap)
        heap.extend(struct.pack(f"<{1 + len(words)}Q", start - 15, *words) + tail)
        heap.extend(bytes(-len(heap) % 8))
        return start + 1

    def counted(kind, content):
        return add(kind, smi(len(content)), tail=content)

    def put(pointer, offset, word):
        struct.pack_into("<Q", heap, pointer - 1 + offset, word)

    text = counted(ONE_BYTE, b"file:///a%20\r\nb\n")
    source = add(CONS, smi(20), text, add(SLICED, smi(4), text, smi(12)))
    script = add(SCRIPT, source, text, 0, 0, 0, 0, 0, smi(7))
    scope = add(SCOPE, smi(1 << 12), 0, 0, text, 0, smi(3), smi(9))
    positions = counted(BYTES, b"\x01\x10\x02\x08")
    bytecode = add(BYTECODE, smi(3), 0, 0, positions, tail=bytes(14) + b"\x04\x00\x04")
    shared = add(SHARED, bytecode, scope, 0, script, 0, smi(1))

    inlinings = counted(BYTES, struct.pack("<Qi4x", 8, 0))
    data = add(ARRAY, smi(8), 0, 0, add(ARRAY, smi(1), shared | 2), 0, 0, 0, shared, inlinings)
    table = counted(BYTES, b"\x02\x04\x04" if is_baseline else b"\x02\x90\x80\x80\x80\x10")
    stream = add(STREAM, 0, tail=bytes(32))
    kind, data = (11, bytecode) if is_baseline else (13, data)
    code = add(CODE, 0, data, table, stream, stream + 15, kind, 32)
    put(stream, 8, code)
    put(shared, 8, code if is_baseline else bytecode)
    struct.pack_into("<2HB", heap, 0, shared, stream + 23, 24)
    return heap


Path("v8/optimised").write_bytes(make_heap(False))
Path("v8/baseline").write_bytes(make_heap(True))
