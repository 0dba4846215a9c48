"""A headless Chromium that can reach no network, and logs what it is asked to fetch."""

import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

ARGUMENTS = [
    "--headless",
    "--disable-gpu",
    "--window-size=1500,1040",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    # It refuses root otherwise, and needs user namespaces for anyone else. It sees only our pages.
    "--no-sandbox",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


def start_browser():
    options = webdriver.ChromeOptions()
    for argument in ARGUMENTS:
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
