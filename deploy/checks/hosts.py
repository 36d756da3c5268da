"""Real processes that export to the stack."""

import json
import os
import subprocess

from shipped import ROOT

CARGO_RUN = ["cargo", "run", "--quiet", "--features", "entelix"]
EXAMPLE = [*CARGO_RUN, "--example", "entelix_agent"]
EXPORT = [*CARGO_RUN, "--", "export"]
SAMPLE = "examples/events.jsonl"
SAMPLE_SPANS = 71  # 6 runs, 18 model calls, 12 calls and 35 attempts
# The example searches the source, so how many attempts it needs is not fixed.
EXAMPLE_PHASES = {"walk", "load", "tokenize", "match", "rank", "open"}


def environment(endpoint, variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    return {**inherited, "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, **variables}


def run(command, endpoint, **variables):
    """Runs a host to its end, and returns its standard error."""
    env = environment(endpoint, variables)
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, f"exit status {done.returncode}:\n{done.stderr}"
    return done.stderr


class LongLived:
    """A host that reads events for as long as the stack runs, and exports five times a second."""

    def __init__(self, stack, service, **variables):
        env = environment(stack.otlp_http, {"OTEL_METRIC_EXPORT_INTERVAL": "200", **variables})
        command = [*EXPORT, "--service", service]
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = stack.enter_context(subprocess.Popen(command, cwd=ROOT, env=env, **pipes))

    def feed(self, prefix, events):
        """Sends events under run ids of their own."""
        for event in events:
            line = json.dumps({**event, "run_id": prefix + event["run_id"]})
            self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()


def sample_events(*runs):
    events = map(json.loads, (ROOT / SAMPLE).read_text().splitlines())
    return [event for event in events if not runs or event["run_id"] in runs]
