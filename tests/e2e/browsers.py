"""Headless browsers that can reach no network, and tell of a page's errors and requests.

Each is a Selenium driver with two more methods, which return what has happened since they were last
called: errors() gives what pages threw or logged, and requests() the URLs that they asked for.
Firefox does not tell of requests for files.
"""

import json
import shutil
import socket
from contextlib import closing, contextmanager

from selenium import webdriver
from selenium.webdriver.chrome.service import Service as ChromiumService
from selenium.webdriver.firefox.service import Service as FirefoxService

CHROMIUM_ARGUMENTS = [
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

# geckodriver already turns off updates, telemetry and the like. Whatever is left goes to a proxy
# that refuses it, and no name is looked up.
FIREFOX_PREFERENCES = {
    "network.proxy.type": 1,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.socks5_remote_dns": True,
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    # A test would otherwise see a scroll that has not ended.
    "general.smoothScroll": False,
}


class Chromium(webdriver.Chrome):
    def errors(self):
        return [entry["message"] for entry in self.get_log("browser")]

    def requests(self):
        events = [json.loads(entry["message"])["message"] for entry in self.get_log("performance")]
        sent = [event for event in events if event["method"] == "Network.requestWillBeSent"]
        return [event["params"]["request"]["url"] for event in sent]


class Firefox(webdriver.Firefox):
    """It keeps no logs for Selenium, so this listens to the events of WebDriver BiDi."""

    def listen(self, connection):
        self.connection = connection
        self.events = {"log.entryAdded": [], "network.beforeRequestSent": []}
        self.ask("session.subscribe", events=list(self.events))

    def ask(self, method, **parameters):
        """Sends a command, and keeps the events that come before its answer."""
        self.connection.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        while (message := json.loads(self.connection.recv()))["type"] == "event":
            self.events[message["method"]].append(message["params"])
        assert message["type"] == "success", message

    def take(self, event):
        # This answer comes from the page's process, and so after the events that it has sent.
        target = {"context": self.current_window_handle}
        self.ask("script.evaluate", expression="0", target=target, awaitPromise=False)
        taken, self.events[event] = self.events[event], []
        return taken

    def errors(self):
        return [entry["text"] for entry in self.take("log.entryAdded")]

    def requests(self):
        return [event["request"]["url"] for event in self.take("network.beforeRequestSent")]


def start_chromium():
    options = webdriver.ChromeOptions()
    for argument in CHROMIUM_ARGUMENTS:
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return Chromium(service=ChromiumService(shutil.which("chromedriver")), options=options)


@contextmanager
def refusing_port():
    """A port of the loopback that is ours, and on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def start_firefox(folder, home):
    """`folder` is conda-forge's environment with Firefox and geckodriver. `home` gets its log."""
    from websocket import create_connection

    options = webdriver.FirefoxOptions()
    options.binary_location = str(folder / "bin/FirefoxApp/firefox")
    for argument in ["--headless", "--width=1500", "--height=1040"]:
        options.add_argument(argument)
    options.set_capability("webSocketUrl", True)
    # As root, Firefox refuses to start if its environment names another user's home or display.
    environment = {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
    service = FirefoxService(
        str(folder / "bin/geckodriver"), log_path=str(home / "geckodriver.log"), env=environment
    )
    with refusing_port() as port:
        for name, value in (FIREFOX_PREFERENCES | {"network.proxy.socks_port": port}).items():
            options.set_preference(name, value)
        with Firefox(service=service, options=options) as firefox:
            url = firefox.capabilities["webSocketUrl"]
            direct = {"http_no_proxy": ["127.0.0.1"], "suppress_origin": True}
            with closing(create_connection(url, timeout=60, **direct)) as connection:
                firefox.listen(connection)
                yield firefox
