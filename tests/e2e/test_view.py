"""`view`, which writes the page and opens a browser on it."""

import os
import shutil
from pathlib import Path

from harness import NOBODY, emberline, wait_until


def test_view_opens_the_page_as_the_user(plain_recording, public_folder):
    shutil.copy(plain_recording.path, "a b.ember")
    Path("browser").write_text('#!/bin/sh\necho "$(id -u) $1" > o; mv o opened\n')
    os.chmod("browser", 0o755)
    page = public_folder / "a b.ember.html"
    plain = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    plain.pop("BROWSER", None)

    environment = plain | {"SUDO_UID": str(NOBODY), "BROWSER": "./browser:other"}
    assert emberline("view", "a b.ember", env=environment).stdout == f"{page}\n"
    wait_until(Path("opened").exists)
    assert Path("opened").read_text() == f"{NOBODY} {page}\n" and page.stat().st_uid == NOBODY
    assert emberline("view", "a b.ember", env=plain).stdout == f"{page}\n"
