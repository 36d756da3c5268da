"""Runs the shipped Jaeger and Prometheus, with only addresses and paths changed."""

import contextlib
import gzip
import http.server
import json
import os
import re
import socket
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from shipped import mounts, services

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def get(url, **parameters):
    with DIRECT.open(f"{url}?{urllib.parse.urlencode(parameters)}", timeout=30) as reply:
        return json.load(reply)


def eventually(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if condition():
                return
        time.sleep(0.05)
    raise AssertionError(f"waited {seconds} s for {what}")


def free_addresses(count):
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return ["{}:{}".format(*each.getsockname()) for each in sockets]


class Stack(contextlib.ExitStack):
    """An address leads nowhere until its service is started."""

    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        shipped = ["0.0.0.0:4317", "0.0.0.0:4318", "0.0.0.0:16685", "0.0.0.0:16686"]
        shipped += ["tempo:4318", "prometheus:9090"]
        self.addresses = dict(zip(shipped, free_addresses(len(shipped))))
        urls = (f"http://{address}" for address in self.addresses.values())
        self.otlp_grpc, self.otlp_http, _, self.jaeger, _, self.prometheus = urls

    def start_jaeger(self):
        [(target, source)] = mounts("jaeger").items()
        # An address that we do not know is an error here, rather than a connection to elsewhere.
        moved = re.sub(r"[\w.-]+:\d+", lambda found: self.addresses[found[0]], source.read_text())
        config = self.folder / "jaeger.yaml"
        config.write_text(moved)
        self._start("jaeger", {target: config}, [], ready=f"{self.jaeger}/api/v3/services")

    def start_prometheus(self):
        paths = {**mounts("prometheus"), "/prometheus": self.folder / "prometheus"}
        listen = f"--web.listen-address={self.addresses['prometheus:9090']}"
        self._start("prometheus", paths, [listen], ready=f"{self.prometheus}/api/v1/labels")

    def start_tempo_stand_in(self):
        """Returns the list to which the body of each OTLP request is added."""
        bodies = []

        class Receiver(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if self.path == "/v1/traces":
                    bodies.append(gzip.decompress(body))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        host, port = self.addresses["tempo:4318"].split(":")
        server = self.enter_context(http.server.HTTPServer((host, int(port)), Receiver))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.callback(server.shutdown)
        return bodies

    def _start(self, name, paths, flags, ready):
        service = services()[name]
        command = [os.environ[f"{name.upper()}_BIN"], *flags]
        for flag, equals, value in (each.partition("=") for each in service["command"]):
            command.append(f"{flag}{equals}{paths.get(value, value)}")
        log = self.folder / f"{name}.log"
        with log.open("w") as file:
            environment = service.get("environment", {})
            process = subprocess.Popen(command, env=environment, stdout=file, stderr=file)
        self.callback(process.wait)
        self.callback(process.kill)
        eventually(lambda: process.poll() is not None or get(ready) is not None, f"{name} to start")
        assert process.poll() is None, f"{name} stopped:\n{log.read_text()}"

    def query(self, promql, at=None):
        """The value of each series, by its labels' values in the order of their names."""
        try:
            reply = get(f"{self.prometheus}/api/v1/query", query=promql, time=at or time.time())
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{error.read().decode()} in {promql}") from None
        return {
            tuple(value for _, value in sorted(series["metric"].items())): float(series["value"][1])
            for series in reply["data"]["result"]
        }
