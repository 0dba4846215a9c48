"""Every output gives the same verdict."""

import gzip
import json
from pathlib import Path

import pytest
from harness import emberline, wait_until

CASES = {
    "slight": (2, "lost only 2 stacks cut short by a full ring (0.011%; raise --ring-size)"),
    "serious": (727, "LOST 727 stacks cut short by a full ring (3.8%; raise --ring-size)"),
}


@pytest.mark.parametrize("level", CASES)
def test_outputs_agree(saved_plain, level):
    count, summary = CASES[level]
    recording = saved_plain.with_counters(
        {"samples.total": 19032, "walks.ring_full": count}, "r.ember"
    )
    verdict = recording.report()["verdict"]
    assert verdict == {
        "level": level,
        "summary": summary,
        "finished": True,
        "shortfalls": [
            {
                "counter": "walks.ring_full",
                "kind": "loss",
                "is_serious": level == "serious",
                "count": count,
                "what": "stacks cut short by a full ring",
                "share": pytest.approx(count / 19032, rel=1e-3),
                "cure": "raise --ring-size",
            }
        ],
    }
    text = emberline("report", "r.ember").stdout
    assert summary in text and "nothing lost" not in text

    result = emberline("diff", "r.ember", "r.ember", "--json", "-o", "diff.svg")
    change = json.loads(result.stdout)
    assert change["warning"]["new"] == change["verdict"]["new"]["summary"] == summary
    assert summary in result.stderr and f"New: {summary}" in Path("diff.svg").read_text()

    for name in ["svg", "pprof", "firefox", "perfetto"]:
        assert summary in emberline("export", "r.ember", "-f", name, "-o", name).stderr
        content = Path(name).read_bytes()
        assert summary.encode() in (gzip.decompress(content) if name == "pprof" else content)


@pytest.mark.parametrize(
    ("missed", "words"),
    [(4, "4 events at most (0.4%; tasks were preempted"), (3, "4 events (0.4%; raise --ring-size")],
)
def test_a_larger_ring_is_no_cure_for_skipped_programs(saved_plain, missed, words):
    counters = {"events.total": 996, "events.lost": 4, "events.lost.missed": missed}
    assert words in saved_plain.with_counters(counters).report()["verdict"]["summary"]


def test_notes_are_in_the_report_but_not_in_the_summary(saved_plain):
    recording = saved_plain.with_counters({"samples.total": 997, "samples.skipped": 3}, "r.ember")
    lines = emberline("report", "r.ember").stdout.splitlines()
    assert "0 events; nothing lost" in lines
    assert "  Too little to matter: 3 ticks that the kernel skipped (0.3%)" in lines
    assert recording.report()["verdict"]["level"] == "whole"
    assert emberline("export", "r.ember", "-f", "folded").stderr == ""


@pytest.mark.parametrize(
    "counters, figure, style",
    [
        ({"samples.skipped": 3}, "Nothing lost", "good"),
        ({"samples.lost": 2}, "Nearly whole", ""),
        ({"samples.lost": 2000}, "Lost", "bad"),
        ({"files.held_at_unmount": 1}, "Job affected", "bad"),
    ],
)
def test_the_page_is_red_only_when_it_matters(browser, saved_plain, counters, figure, style):
    recording = saved_plain.with_counters({"samples.total": 19030} | counters, "r.ember")
    emberline("export", "r.ember", "-o", "page.html")
    browser.get(Path("page.html").absolute().as_uri())
    (shown,) = wait_until(lambda: browser.find_elements("css selector", "#figures > :last-child b"))
    assert (shown.text, shown.get_attribute("class")) == (figure, style)
    text = browser.execute_script("return document.body.textContent")
    assert style == "good" or recording.report()["verdict"]["summary"] in text
