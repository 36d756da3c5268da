"""Reads what the repository ships: the Compose file, the dashboard, and the queries in the docs."""

import functools
import json
import os
import re
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DASHBOARD = ROOT / "deploy/grafana/dashboard.json"


def output(*command, **options):
    return subprocess.check_output(command, cwd=ROOT, text=True, **options)


@functools.cache
def services():
    compose = shlex.split(os.environ["COMPOSE"])
    model = output(*compose, "-f", "docker-compose.yml", "config", "--format", "json")
    return json.loads(model)["services"]


def mounts(service):
    """The file of the repository at each path in a service's container."""
    volumes = services()[service]["volumes"]
    return {each["target"]: Path(each["source"]) for each in volumes if each["type"] == "bind"}


def panels():
    return json.loads(DASHBOARD.read_text())["panels"]


def dashboard_queries(language):
    """Each query by its panel's title and, in a table, its column."""
    field = {"promql": "expr", "traceql": "query"}[language]
    return {
        (panel["title"], target["refId"]): target[field]
        for panel in panels()
        for target in panel["targets"]
        if field in target
    }


def documented_queries(language):
    """The fenced blocks of a language in the README and the docs. Each block is one query."""
    pages = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]
    fence = re.compile(rf"^ *```{language}\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
    return [block.strip() for page in pages for block in fence.findall(page.read_text())]


def fill(query, **variables):
    """Replaces `$name` and `${name:format}`, as Grafana does."""
    return re.sub(r"\$(\w+)|\$\{(\w+):\w+\}", lambda use: variables[use[1] or use[2]], query)
