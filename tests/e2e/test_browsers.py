"""The other tests trust each browser to tell of errors and requests. This shows that it does."""

from pathlib import Path

import pytest
from harness import wait_until

pytestmark = pytest.mark.unprivileged


def load(browser, text):
    Path("faulty.html").write_text(f"<!doctype html><meta charset=utf-8>{text}")
    browser.get(Path("faulty.html").absolute().as_uri())


@pytest.mark.parametrize(
    "script", ["mistake()", "Promise.reject(Error('mistake'))", "console.error('mistake')"]
)
def test_an_error_is_seen(browser, script):
    load(browser, f'<button onclick="{script}">Press</button>')
    browser.find_element("tag name", "button").click()
    (error,) = wait_until(browser.errors, 10)
    assert "mistake" in error


def test_a_request_is_seen(browser):
    from browsers import refusing_port

    with refusing_port() as port:
        url = f"http://127.0.0.1:{port}/picture"
        load(browser, f"<img src={url}>")
    assert url in browser.requests()
    # Chromium also logs that it failed.
    browser.errors()


def test_a_request_that_the_page_forbids_itself_is_an_error(browser):
    from browsers import refusing_port

    policy = "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'\">"
    with refusing_port() as port:
        load(browser, f"{policy}<img src=http://127.0.0.1:{port}/picture>")
    assert "/picture" in "".join(wait_until(browser.errors, 10))
