"""`view`, which writes the page and opens a browser on it."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from harness import NOBODY, emberline, run, wait_until

# sudo's rules and the user's account exist only in a mount namespace of the test's own. The rules
# are Debian's, and allow one program. `script` gives sudo a terminal, which closes when it ends.
AS_A_USER = """
mount --bind sudoers /etc/sudoers
mount --bind passwd /etc/passwd
exec setpriv --reuid nobody --regid 65534 --clear-groups script -qec "$0" /dev/null
"""
SUDOERS = """
Defaults env_reset, use_pty, secure_path="/usr/sbin:/usr/bin:/sbin:/bin"
Defaults !fqdn, !syslog, !pam_acct_mgmt, !pam_session
nobody ALL=(root) NOPASSWD:SETENV: {}/emberline
"""
# It starts once sudo has gone, as a browser on a desktop outlives it.
BROWSER = """#!/bin/sh
while [ -e running ]; do sleep 0.05; done
id -u > user
env > environment
{} "$1" > loading
mv loading loaded
"""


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


@pytest.fixture
def as_a_user(public_folder, plain_recording):
    """Has a user who may use sudo type a line. Gives the browser's output and environment."""
    os.chown(shutil.copy(plain_recording.path, "a b.ember"), NOBODY, NOBODY)
    Path("sudoers").write_text(SUDOERS.format(public_folder))
    os.chmod("sudoers", 0o440)
    Path("passwd").write_text(
        f"root:x:0:0::/root:/bin/sh\nnobody:x:{NOBODY}:{NOBODY}::{public_folder}:/bin/sh\n"
    )
    os.mkdir("bin")

    def type_line(line, browser, **variables):
        Path("bin/own-browser").write_text(BROWSER.format(browser))
        os.chmod("bin/own-browser", 0o755)
        Path("running").touch()
        variables |= {"PATH": f"{public_folder}/bin:/usr/bin:/bin:/usr/sbin", "SHELL": "/bin/sh"}
        try:
            result = run("unshare", "--mount", "sh", "-ec", AS_A_USER, line, env=variables)
        finally:
            os.remove("running")
        assert result.stdout.endswith(f"{public_folder}/a b.ember.html\n")
        wait_until(Path("loaded").exists, 60)
        assert int(Path("user").read_text()) == os.stat("a b.ember.html").st_uid == NOBODY
        lines = Path("environment").read_text().splitlines()
        return Path("loaded").read_text(), dict(each.split("=", 1) for each in lines)

    return type_line


def test_the_users_browser_loads_the_page_under_sudo(as_a_user, plain_recording):
    from browsers import CHROMIUM_ARGUMENTS

    chromium = ["chromium", *CHROMIUM_ARGUMENTS, "--virtual-time-budget=10000", "--dump-dom"]
    document, environment = as_a_user(
        "sudo ./emberline view 'a b.ember'", shlex.join(chromium), BROWSER="own-browser"
    )
    # Only the page's script can have written this, since the data is compressed.
    samples = plain_recording.report()["samples"]["total"]
    assert (
        re.search(rf">{samples:,}\b", document)
        and f">{samples:,}" not in Path("a b.ember.html").read_text()
    )
    assert (environment["HOME"], environment["USER"]) == (os.getcwd(), "nobody")


def test_xdg_open_finds_the_users_desktop_under_sudo(as_a_user, public_folder):
    os.makedirs("data/applications")
    Path("data/applications/own.desktop").write_text("[Desktop Entry]\nExec=own-browser %f\n")
    Path("mimeapps.list").write_text("[Default Applications]\ntext/html=own.desktop\n")
    desktop = {
        "WAYLAND_DISPLAY": f"{public_folder}/wayland",
        "DBUS_SESSION_BUS_ADDRESS": f"unix:path={public_folder}/bus",
        "XDG_RUNTIME_DIR": str(public_folder),
        "XDG_CONFIG_HOME": str(public_folder),
        "XDG_DATA_HOME": f"{public_folder}/data",
    }
    opened, environment = as_a_user(
        "sudo ./emberline view 'a b.ember'", "echo", **desktop, OTHER="1"
    )
    assert opened == f"{public_folder}/a b.ember.html\n"
    assert desktop.items() <= environment.items() and "OTHER" not in environment


def test_a_browser_that_is_given_to_sudo_prevails(as_a_user):
    line = "sudo BROWSER=own-browser ./emberline view 'a b.ember'"
    assert as_a_user(line, "echo", BROWSER="false")[1]["BROWSER"] == "own-browser"


def test_the_browser_outlives_the_terminal(as_a_user, public_folder):
    opened, _ = as_a_user("./emberline view 'a b.ember'", "echo", BROWSER="own-browser")
    assert opened == f"{public_folder}/a b.ember.html\n"
