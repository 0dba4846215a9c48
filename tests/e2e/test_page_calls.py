"""The page's table of probed calls."""

import errno
import json

import pytest
from selenium.webdriver.common.keys import Keys

RESULT = "items ->> 'ret'"


@pytest.fixture
def opens(saved):
    script = "for i in 1 2 3; do ls -l /usr /nowhere; cat /etc/passwd/x; done >/dev/null 2>&1; true"
    options = ["--probe", "syscall:openat:filename,flags,ret", "--probe", "syscall:close:fd"]
    return saved("opens", "sh", "-c", script, options=options)


def test_every_call_has_a_row_and_every_item_a_column(show, opens):
    page = show(opens)
    page.press("#tab-calls")
    calls = opens.rows("SELECT * FROM probe_events ORDER BY start_ns")
    failed = opens.value(f"SELECT count(*) FROM probe_events WHERE {RESULT} < 0")
    assert len(calls) > 100 and page.text("#call-count") == f"{len(calls)} calls, {failed} failed"

    page.tab_to("calls")
    for key, part in [(Keys.HOME, slice(10)), (Keys.END, slice(-10, None))]:
        page.keys(key)
        for row, call in zip(page.rows("calls")[part], calls[part], strict=True):
            items = json.loads(call["items"])
            assert row["Probe"] == call["probe"] and row["filename"] == items.get("filename", "")
            assert row["fd"] == str(items.get("fd", ""))
    page.keys(Keys.ENTER)
    assert page.text("#about-title") == calls[-1]["probe"] and page.focused() == "calls"


def test_calls_are_sorted_filtered_and_narrowed(show, opens):
    page = show(opens)
    page.press_text("findings", "syscall:openat")
    assert "fd" not in page.rows("calls")[0]
    page.press("#failed")
    page.press_text("calls", "ret")
    page.press_text("calls", "ret")
    results = opens.column(f"SELECT {RESULT} FROM probe_events WHERE {RESULT} < 0 ORDER BY 1")
    expected = [f"{result} {errno.errorcode[-result]}" for result in results]
    assert [row["ret"] for row in page.rows("calls")][:10] == expected[:10]
    page.press("#failed")

    page.press("#filter")
    page.keys("enotdir")
    assert [row["filename"] for row in page.rows("calls")] == ["/etc/passwd/x"] * 3
    page.keys(Keys.BACKSPACE * 7, "^/etc/")
    in_etc = "SELECT count(*) FROM probe_events WHERE items ->> 'filename' LIKE '/etc/%'"
    assert page.text("#call-count").startswith(f"{opens.value(in_etc)} of ")

    process = opens.value("SELECT min(id) FROM processes WHERE name = 'ls'")
    page.point("timeline", page.place(process))
    own = opens.value(f"{in_etc} AND process_id = ?", process)
    assert page.text("#call-count").startswith(f"{own} of ")


def test_values_are_shown_exactly(show, opens):
    items = (
        '{"big":18446744073709551615,"a:b":{"ret":-2,"x":[1,"],"]},"text":"\\"\\u202e","no":null}'
    )
    page = show(
        opens.altered(
            f"UPDATE call SET items = '{items}' WHERE id = 1;"
            """UPDATE call SET items = '{"big":18446744073709551614}' WHERE id = 2;"""
            """UPDATE call SET items = '}{"broken' WHERE id = 3"""
        )
    )
    page.press("#tab-calls")
    page.press_text("calls", "big")
    first, second, *_ = page.rows("calls")
    assert [first["big"], second["big"]] == [str(2**64 - 1), str(2**64 - 2)]
    assert first["a:b"] == '{"ret":-2,"x":[1,"],"]}' and first["ret"] == ""
    assert (first["text"], first["no"]) == ('"\\xe2\\x80\\xae', "?")


def test_a_link_shows_its_call(show, opens):
    page = show(opens)
    page.open(f"{page.path.as_uri()}#tab=calls&call=100")
    chosen = page.browser.find_element("css selector", "#calls [aria-selected=true]")
    assert chosen.is_displayed() and chosen.get_attribute("aria-rowindex") == "102"


def test_a_page_of_one_thread_has_only_its_calls(show, opens):
    page = show(opens, "--thread", "cat")
    page.press("#tab-calls")
    own = "SELECT count(*) FROM probe_events JOIN threads t ON t.id = thread_id WHERE name = 'cat'"
    assert page.text("#call-count").startswith(f"{opens.value(own)} calls")
