"""Receives the OpenTelemetry profiler's requests on loopback, and prints a line for each sample.

A line is JSON: the process's ID, and its frames from the root, each as a type and a name.
The numbers of the fields are those of src/agent/otlp.proto, and of OTLP where that has none.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

ADDRESS = "127.0.0.1:11000"
SERVICE = "opentelemetry.proto.collector.profiles.v1development.ProfilesService"


def varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def fields(message: bytes) -> dict[int, list]:
    """The values of each field of a protobuf message, as numbers or bytes."""
    values, at = defaultdict(list), 0
    while at < len(message):
        key, at = varint(message, at)
        if key & 7 == 0:
            value, at = varint(message, at)
        else:
            size, at = varint(message, at) if key & 7 == 2 else ({1: 8, 5: 4}[key & 7], at)
            value, at = message[at : at + size], at + size
        values[key >> 3].append(value)
    return values


def number(message: bytes, field: int) -> int:
    return sum(fields(message)[field])


def numbers(values: list) -> Iterator[int]:
    """Of a repeated field, whether or not it is packed."""
    for value in values:
        if isinstance(value, int):
            yield value
            continue
        at = 0
        while at < len(value):
            each, at = varint(value, at)
            yield each


def stacks_in(dictionary: dict[int, list]) -> list[list[tuple[str, str]]]:
    names = [dictionary[5][number(function, 1)].decode() for function in dictionary[3]]
    frames = []
    for location in map(fields, dictionary[2]):
        # A location's only attribute is the type of its frame.
        attributes = [fields(dictionary[6][index]) for index in numbers(location[4])]
        kind = "".join(fields(attribute[2][0])[1][0].decode() for attribute in attributes)
        frames.append((kind, "".join(names[number(line, 1)] for line in location[3])))
    return [[frames[index] for index in numbers(fields(stack)[1])][::-1] for stack in dictionary[7]]


def export(request: bytes, _context: object) -> bytes:
    message = fields(request)
    stacks = stacks_in(fields(message[2][0]))
    for process in map(fields, message[1]):
        attributes = map(fields, fields(process[1][0])[1])
        pid = next(number(each[2][0], 3) for each in attributes if each[1] == [b"process.pid"])
        profiles = [profile for scope in process[2] for profile in fields(scope)[2]]
        for sample in [sample for profile in profiles for sample in fields(profile)[2]]:
            # Equal samples are sent as one, with a time of eight bytes for each.
            count = sum(map(len, fields(sample)[5])) // 8
            print(f"{json.dumps([pid, stacks[number(sample, 1)]])}\n" * count, end="", flush=True)
    return b""


def main() -> None:
    # Only the guest has this.
    import grpc

    methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
    handler = grpc.method_handlers_generic_handler(SERVICE, methods)
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    server.add_insecure_port(ADDRESS)
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    main()
