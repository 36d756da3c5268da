#!/usr/bin/env python3
"""A host in another language: it writes one event a line, with only the standard library.

    python3 examples/python_host.py | phasetrace show
    python3 examples/python_host.py | phasetrace export --service python-host
"""

import hashlib
import itertools
import json
import time
import uuid
import zlib
from contextlib import contextmanager
from pathlib import Path

CALLS = itertools.count()


def emit(**event):
    # Flushed, so that each span leaves as soon as it ends.
    print(json.dumps({**event, "timestamp": time.time_ns()}), flush=True)


@contextmanager
def run(agent):
    run_id = str(uuid.uuid4())
    emit(type="run_start", run_id=run_id, agent=agent)
    try:
        yield run_id
    except Exception as error:
        emit(type="run_end", run_id=run_id, error=str(error), error_type=type(error).__name__)
        raise
    emit(type="run_end", run_id=run_id)


@contextmanager
def call(run_id, tool):
    """Gives a `phase` context manager for this call."""
    ids = {"run_id": run_id, "tool_use_id": f"call_{next(CALLS)}", "tool_name": tool}
    began = time.monotonic()

    def elapsed_ms():
        return round((time.monotonic() - began) * 1000, 3)

    @contextmanager
    def phase(name, **metadata):
        emit(**ids, phase=name, status="started", dispatch_elapsed_ms=elapsed_ms(), metadata=metadata)
        status = "failed"
        try:
            yield
            status = "completed"
        finally:
            emit(**ids, phase=name, status=status, dispatch_elapsed_ms=elapsed_ms())

    emit(type="tool_start", **ids)
    try:
        yield phase
    except Exception as error:
        emit(type="tool_error", **ids, error=str(error), error_type=type(error).__name__, duration_ms=elapsed_ms())
        raise
    emit(type="tool_end", **ids, duration_ms=elapsed_ms())


def archive(run_id, path):
    with call(run_id, "archive") as phase:
        with phase("read", file=path.name):
            data = path.read_bytes() * 1000
        with phase("compress", bytes=len(data)):
            data = zlib.compress(data, 9)
        with phase("digest"):
            return hashlib.sha256(data).hexdigest()


if __name__ == "__main__":
    with run("archivist") as run_id:
        archive(run_id, Path(__file__))
        try:
            archive(run_id, Path("no-such-file"))
        except FileNotFoundError:
            pass  # An agent recovers from a failed call, and so the run completes.
