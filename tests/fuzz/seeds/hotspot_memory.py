"""Writes the memories of three small JVMs for the HotSpot target, and prints assembly for their
library's symbols. Each has a method, its compiled code with a call inlined, a stub, and a stack."""

import struct
from pathlib import Path

VARIABLES_AT, SEGMENT_SHIFT, BLOCK_SIZE = 64, 6, 256
VARIABLES = [
    *(
        f"Type{name}"
        for name in ["s", "EntryArrayStride", "EntryTypeNameOffset", "EntrySizeOffset"]
    ),
    *(f"Struct{name}" for name in ["s", "EntryArrayStride"]),
    *(
        f"StructEntry{name}Offset"
        for name in ["TypeName", "FieldName", "TypeString", "IsStatic", "Offset", "Address"]
    ),
]
SIZES = {"int": 4, "HeapBlock": 8, "ConstMethod": 32, "ConstantPool": 16, "PcDesc": 8}

# Each structure's fields are a word apart, in this order. Those with a star are pointers.
STRUCTURES = {
    "Method": "*_constMethod",
    "ConstMethod": "*_constants _name_index _flags _code_size",
    "ConstantPool": "*_pool_holder _source_file_name_index",
    "Klass": "*_name",
    "Symbol": "_length _body",
    "HeapBlock::Header": "_used",
    "GrowableArrayBase": "_len",
    "GrowableArray<int>": "- *_data",
    "CodeHeap": "_memory - _segmap _log2_segment_size",
    "VirtualSpace": "*_low_boundary *_high_boundary",
    "StubQueue": "*_stub_buffer _buffer_limit",
    "CodeBlob": "*_name _size _frame_size _frame_complete_offset _code_offset",
    "nmethod": "- - - - - *_method _compile_id _deopt_handler_offset _orig_pc_offset"
    " _scopes_pcs_offset _scopes_data_offset",
}
# The fields that say where an nmethod's tables are, and which come after those.
MOVED_FIELDS = {
    17: "nmethod::_dependencies_offset nmethod::_metadata_offset",
    23: "nmethod::*_immutable_data nmethod::_immutable_data_size nmethod::_metadata_offset",
    25: "nmethod::*_immutable_data nmethod::_immutable_data_size CodeBlob::*_mutable_data"
    " CodeBlob::_mutable_data_size",
}
FIRST_MOVED, TABLES_AT, CODE_AT = 11, 128, 192


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


class Memory(bytearray):
    def add(self, content):
        self.extend(content + bytes(-len(content) % 8))
        return len(self) - len(content) - -len(content) % 8

    def text(self, text):
        spelt = text.encode() + b"\0"
        return self.index(spelt) if spelt in self else self.add(spelt)

    def symbol(self, text):
        return self.add(words(len(text)) + text)


def add_method(memory):
    holder = memory.add(words(memory.symbol(b"shop/Till$$Lambda/0x1")))
    pool = memory.add(words(holder, 2, 0, memory.symbol(b"add"), memory.symbol(b"Till.java")))
    part = memory.add(words(pool, 1, 1, 8) + bytes(8) + b"\x09\xff\x04\xc2\x02\x11\0")
    return memory.add(words(part)), part + SIZES["ConstMethod"]


def add_code(memory, version, method):
    """Returns the start of a heap with three blocks: the interpreter, an nmethod and a stub."""
    nmethod, stub = memory.text("nmethod"), memory.text("stub")
    start = memory.add(bytes(BLOCK_SIZE))
    blob = len(memory) + SIZES["HeapBlock"]
    metadata, places = words(method), struct.pack("<6I", 0, 0, 8, 1, 24, 4)
    scopes = bytes(number + (version >= 20) for number in [0, 0, 1, 2, 1, 1, 3, 0])
    if version == 17:
        tables = metadata + scopes + places
        where = [TABLES_AT + 16, TABLES_AT + 8, TABLES_AT + 40, TABLES_AT]
    else:
        tables = metadata + places + scopes
        where = [0, 24, blob + TABLES_AT + 8, 32]
        where += [TABLES_AT] if version == 23 else [blob + TABLES_AT, 8]
    header = words(nmethod, TABLES_AT + 8, 4, 4, CODE_AT, method, 7, CODE_AT + 40, 0, *where)
    content = header.ljust(TABLES_AT, b"\0") + tables
    memory.add((words(1) + content).ljust(BLOCK_SIZE, b"\0"))
    memory.add(words(1, stub).ljust(BLOCK_SIZE, b"\0"))
    return start


def add_tables(memory, version, statics):
    """Returns the values of VARIABLES."""
    fields = [
        (owner, name, 8 * index)
        for owner, names in STRUCTURES.items()
        for index, name in enumerate(names.split())
        if name != "-"
    ]
    for index, name in enumerate(MOVED_FIELDS[version].split(), FIRST_MOVED):
        fields.append((*name.split("::"), 8 * index))
    fields += [("PcDesc", "_pc_offset", 0), ("PcDesc", "_scope_decode_offset", 4)]
    fields += [(owner, name, memory.add(words(value))) for owner, name, value in statics]
    entries = b"".join(
        words(*map(memory.text, [owner, name.lstrip("*"), "*" if "*" in name else "int"]), place)
        for owner, name, place in fields
    )
    types = b"".join(words(memory.text(name), size) for name, size in SIZES.items())
    types, entries = memory.add(types + bytes(16)), memory.add(entries + bytes(32))
    return [types, 16, 0, 8, entries, 32, 0, 8, 16, 24, 24, 24]


def make_memory(version):
    memory = Memory(VARIABLES_AT + 8 * len(VARIABLES))
    method, bytecodes = add_method(memory)
    start = add_code(memory, version, method)
    compiled, stub = start + BLOCK_SIZE + 8 + CODE_AT, start + 2 * BLOCK_SIZE + CODE_AT
    sp = memory.add(words(bytecodes + 3, bytecodes + 3, 0, start, 0, 0, method, 0, 0, 0, compiled))
    segments = memory.add(bytes([0, 1, 2, 3]) * 3)
    heap = memory.add(words(start, start + 3 * BLOCK_SIZE, segments, SEGMENT_SHIFT))
    statics = [
        ("CodeCache", "*_heaps", memory.add(words(1, memory.add(words(heap))))),
        ("AbstractInterpreter", "*_code", memory.add(words(start, BLOCK_SIZE))),
        ("Abstract_VM_Version", "_vm_major_version", version),
        ("SystemDictionary", "_well_known_klasses[SystemDictionary::Object_klass_knum]", 1),
    ]
    variables = words(*add_tables(memory, version, statics))
    memory[VARIABLES_AT : VARIABLES_AT + len(variables)] = variables
    steps = [(start, 0), (start, 1), (compiled + 20, 0), (compiled + 2, 1), (stub, 0), (stub, 1)]
    for index, (pc, is_interrupted) in enumerate(steps):
        struct.pack_into("<4HB", memory, 9 * index, method, pc, sp, sp + 72, is_interrupted)
    return memory


for version in MOVED_FIELDS:
    Path(f"hotspot/{version}").write_bytes(make_memory(version))
for index, name in enumerate(VARIABLES):
    print(f".globl gHotSpotVM{name}\n.set gHotSpotVM{name}, {VARIABLES_AT + 8 * index}")
