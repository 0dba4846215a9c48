"""A server that stands in for any backend, and readers of what the agent sends."""

import base64
import gzip
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def fields(message):
    """Protobuf without a schema: a list of values for each number."""
    found, at = {}, 0

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            value |= (message[at] & 127) << shift
            at, shift = at + 1, shift + 7
            if message[at - 1] < 128:
                return value

    while at < len(message):
        key = varint()
        value = 8 if key & 7 == 1 else varint()
        if key & 7:
            value, at = message[at : at + value], at + value
        found.setdefault(key >> 3, []).append(value)
    return found


class Request:
    def __init__(self, path, headers, body):
        self.path, self.headers, self.body = path, headers, body

    def series(self):
        """For Pyroscope and Parca: labels, and a pprof profile."""
        for each in json.loads(self.body)["series"]:
            labels = each["labels"]["labels"] if "writeraw" in self.path else each["labels"]
            (sample,) = each["samples"]
            raw = base64.b64decode(sample["rawProfile"])
            yield {label["name"]: label["value"] for label in labels}, raw

    def start_ns(self):
        (start,) = {fields(gzip.decompress(raw))[9][0] for _, raw in self.series()}
        return start


class Server(ThreadingHTTPServer):
    """Answers with `answer(number)`, a status, headers and any body. Keeps what it took."""

    daemon_threads = True

    def __init__(self, answer=lambda _: (200, {}), port=0, tls=None):
        super().__init__(("127.0.0.1", port), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer, self.taken, self.count = answer, [], 0
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.count += 1
        status, headers, *reply = self.server.answer(self.server.count)
        if status == 200:
            self.server.taken.append(Request(self.path, self.headers, body))
        echo = b"".join(reply) if status == 200 else str(self.headers).encode()
        with suppress(OSError):
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(echo)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(echo)

    def log_message(self, *_):
        pass
