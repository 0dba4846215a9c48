"""What leaves a CI job: Markdown, and recordings and titles without their secrets."""

import gzip
import json
import os
import shutil
from html.parser import HTMLParser
from pathlib import Path

from harness import PROGRAMS, SANITIZED, emberline, one_line, run

SECRET = "hunter2-S3CRET"
NASTY = "a|b`c\\|<img src=x>[l](u)*@me*_x_&amp;\x1b"


class Rendered(HTMLParser):
    """Markdown as GitHub's own reader takes it."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.code, self.is_in_code = set(), [], False
        extensions = ["-e", "table", "-e", "autolink", "-e", "strikethrough"]
        self.feed(run("cmark-gfm", "--unsafe", *extensions, input=markdown).stdout)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "code":
            self.code.append("")
            self.is_in_code = True

    def handle_endtag(self, tag):
        self.is_in_code &= tag != "code"

    def handle_data(self, data):
        if self.is_in_code:
            self.code[-1] += data


OWN_TAGS = {
    "h3",
    "h4",
    "p",
    "strong",
    "code",
    "table",
    "thead",
    "tbody",
    "tr",
    "th",
    "td",
    "blockquote",
}


def test_markdown_keeps_users_text_as_text(record):
    shutil.copy("/bin/cat", NASTY)
    Path("Makefile").write_text("b: a; ./a?b* a > b; false\na:; echo > a\n")
    old, new = record("true"), record("make", "-s", "-j1", status=2)
    printed = NASTY.replace("\x1b", "\\x1b")
    report = Rendered(run(SANITIZED, "report", new.path, "--markdown", "-n", "9").stdout)
    assert report.tags <= OWN_TAGS and {"table", "h4"} <= report.tags
    assert printed in report.code and "exit 2" in report.code

    result = run(SANITIZED, "diff", old.path, new.path, "--markdown", "--fail-above", "5", status=1)
    diff = Rendered(result.stdout)
    assert diff.tags <= OWN_TAGS and printed in diff.code
    assert "**Warning:** the commands ended differently" in result.stdout


def test_redacted_recording_has_no_secret_and_keeps_file_names(record):
    Path("token.c").write_text("")
    script = (
        f"cat token.c https://me:{SECRET}@host; /bin/true --password {SECRET} \udcff;"
        ' /bin/true "$DEPLOY_TOKEN" ticket-1234'
    )
    options = ["--redact-pattern", "ticket-[0-9]+", "--env", "--probe", "syscall:openat:filename"]
    environment = os.environ | {"DEPLOY_TOKEN": "from-the-environment"}
    recording = record("sh", "-c", script, options=options, env=environment)
    stored = recording.path.read_bytes()
    for secret in SECRET, "from-the-environment", "ticket-1234":
        assert secret.encode() not in stored
    recording.process("cat", "token.c", "https://[redacted]@host")
    recording.process("/bin/true", "[redacted]", "[redacted]")
    assert recording.value("SELECT count(*) FROM file_accesses WHERE path LIKE '%/token.c'")
    items = recording.column("SELECT items FROM probe_events")
    assert {"token.c", "https://[redacted]@host"} <= {
        json.loads(each)["filename"] for each in items
    }

    result = emberline("record", "--redact-pattern", "(", "--", "touch", "ran", status=125)
    assert "not an extended regular expression" in one_line(result) and not Path("ran").exists()


def test_markdown_and_titles_never_have_secrets(record):
    script = f"{PROGRAMS}/shapes-gcc plain 50; /bin/false --token {SECRET} target"
    recording = record("sh", "-c", script, status=1)
    assert SECRET in recording.report()["command"]
    failed = recording.value("SELECT id FROM processes WHERE name = 'false'")
    outputs = [
        emberline("report", recording.path, "--markdown").stdout,
        emberline("diff", record("true").path, recording.path, "--markdown").stdout,
        emberline("diff", recording.path, recording.path, "-o", "-").stdout,
    ]
    for options in [], ["--subtree", str(failed)]:
        outputs.append(emberline("export", recording.path, "-f", "svg", *options).stdout)
        packed = emberline("export", recording.path, "-f", "pprof", *options, text=False).stdout
        outputs.append(gzip.decompress(packed).decode(errors="replace"))
    for output in outputs:
        assert SECRET not in output and "redacted" in output
