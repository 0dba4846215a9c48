"""What a released emberline says of the recordings that it made.

Run with the path of a release's program and its format version, this prints that as JSON. The
result is kept beside the recordings, and test_formats.py asks the same of today's program.
"""

import gzip
import hashlib
import json
import subprocess
import sys
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
RECORDINGS = {
    "1": ["version-1.ember", "version-1/faults.ember", "version-1/folder"],
    "2": ["version-2.ember", "version-2/calls.ember", "version-2/folder"],
}


def outputs(program, path, columns=None):
    """`columns` has those of each view to look at, since later versions add more."""

    def output(*arguments):
        return subprocess.run([program, *arguments], capture_output=True, check=True).stdout

    def digest(data):
        return hashlib.sha256(data).hexdigest()[:16]

    def view(name):
        rows = json.loads(output("query", path, f"SELECT * FROM {name}", "--json"))
        wanted = columns[name] if columns else list(rows[0]) if rows else []
        cells = [[row[column] for column in wanted] for row in rows]
        return {"columns": wanted, "rows": len(rows), "digest": digest(repr(cells).encode())}

    def export(*options):
        return output("export", path, "-o", "/dev/stdout", "-f", *options)

    views = columns or [
        row["name"]
        for row in json.loads(
            output("query", path, "SELECT name FROM sqlite_schema WHERE type = 'view'", "--json")
        )
    ]
    report = json.loads(output("report", path, "--json"))
    found = {
        "report": report,
        "views": {name: view(name) for name in views},
        "folded": digest(export("folded")),
        "pprof": digest(gzip.decompress(export("pprof"))),
        "diff": json.loads(output("diff", path, path, "--json").replace(bytes(FIXTURES), b"")),
    }
    if report["waits"]:
        found["folded waits"] = digest(export("folded", "--metric", "off-cpu"))
        found["pprof waits"] = digest(gzip.decompress(export("pprof", "--metric", "off-cpu")))
    return found


if __name__ == "__main__":
    program, version = sys.argv[1:]
    print(json.dumps({name: outputs(program, FIXTURES / name) for name in RECORDINGS[version]}))
