"""What each PromQL query must return, worked out from spans rather than from metrics."""

import bisect
import math
from collections import defaultdict
from typing import NamedTuple

EDGES = [0, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60]
MODEL_EDGES = [0, *(0.01 * 2**n for n in range(14))]


class Between(NamedTuple):
    """Equal to any number in its range."""

    low: float
    high: float

    def __eq__(self, number):
        return self.low <= number <= self.high


def about(number):
    return Between(number - 1e-8, number + 1e-8)


def by(labels, spans, figure):
    groups = defaultdict(list)
    for span in spans:
        groups[tuple(getattr(span, label) for label in labels.split())].append(span)
    return {key: figure(group) for key, group in groups.items()}


def seconds(spans):
    return sum(span.seconds for span in spans)


def failed(spans):
    return [span for span in spans if span.outcome == "failed"]


def measured(spans):
    return [span for span in spans if span.outcome in ("completed", "failed") and not span.inferred]


def bucket_of_percentile(rank, spans, edges=EDGES):
    exact = sorted(span.seconds for span in spans)[math.ceil(rank * len(spans) / 100) - 1]
    above = bisect.bisect_left(edges, exact, lo=1)
    return Between(edges[above - 1], edges[above])


def dashboard(spans, anomalies):
    """By panel and column, for hosts that reported these spans and anomalies, and lost nothing."""
    runs, calls, attempts = (
        [s for s in spans if s.kind == kind] for kind in ("run", "call", "phase")
    )
    asked = [span for span in spans if span.kind == "model_call"]
    timed = measured(attempts)
    in_phases = by("tool", timed, seconds)
    unmeasured = [span for span in spans if span.inferred or span.outcome == "unfinished"]
    percentiles = {
        f"p{rank}": by("tool phase", timed, lambda group: bucket_of_percentile(rank, group))
        for rank in (50, 95, 99)
    }
    panels = {
        "Runs": {"A": {(): len(runs)}},
        "Calls": {"A": {(): len(calls)}},
        "Failed calls": {"A": {(): len(failed(calls))}},
        "Unmeasured spans": {"A": {(): len(unmeasured)}},
        "Lost spans reported": {"A": {(): 0}},
        "Reused instance ids": {"A": {(): 0}},
        "Open now": {"Open": {}, "Oldest": {}},
        "Models (percentiles are estimates)": {
            "Calls": by("model", asked, len),
            "Failed": by("model", asked, lambda group: len(failed(group))),
            "Mean": by("model", measured(asked), lambda group: about(seconds(group) / len(group))),
            **{
                f"p{rank}": by(
                    "model",
                    measured(asked),
                    lambda group: bucket_of_percentile(rank, group, MODEL_EDGES),
                )
                for rank in (50, 95, 99)
            },
            "Input tokens": by("model", asked, lambda group: sum(s.input_tokens for s in group)),
            "Output tokens": by("model", asked, lambda group: sum(s.output_tokens for s in group)),
        },
        "Latency by phase (percentiles are estimates)": {
            "Measured": by("tool phase", timed, len),
            "Mean": by("tool phase", timed, lambda group: about(seconds(group) / len(group))),
            **percentiles,
        },
        **{f"{name} by phase (estimate)": {"A": rows} for name, rows in percentiles.items()},
        "Where each tool's time goes": {
            "Total": by("tool phase", timed, lambda group: about(seconds(group))),
            "Share": by(
                "tool phase",
                [span for span in timed if in_phases[span.tool,] > 0],
                lambda group: about(seconds(group) / in_phases[group[0].tool,]),
            ),
        },
        "Tools": {
            "Calls": by("tool", calls, len),
            "Failed": by("tool", calls, lambda group: len(failed(group))),
            "Time in calls": by("tool", measured(calls), lambda group: about(seconds(group))),
            "Time in phases": {tool: about(total) for tool, total in in_phases.items()},
        },
        "Failures and retries by phase": {
            "Attempts": by("tool phase", attempts, len),
            "Failed": by("tool phase", attempts, lambda group: len(failed(group))),
            "Retries": by("tool phase", attempts, lambda group: sum(s.attempt > 1 for s in group)),
        },
        "Failed calls by error type": {"Calls": by("error tool", failed(calls), len)},
        "Lost spans by cause": {"Spans": {}},
        "Events dropped, cut or repaired": {
            "Count": {(cause,): n for cause, n in anomalies.items()}
        },
    }
    return {(title, name): rows for title in panels for name, rows in panels[title].items()}


def docs(spans, lost):
    """By the comment on the query's first line."""
    attempts = [span for span in spans if span.kind == "phase"]
    return {
        "# p95 by phase, for hosts that keep running": by(
            "tool phase", measured(attempts), lambda group: bucket_of_percentile(95, group)
        ),
        "# Retries in the last hour, exactly": by(
            "tool phase", [span for span in attempts if span.attempt > 1], len
        ),
        # `increase` extrapolates, so only its sign is known.
        "# Spans are being lost": {labels: Between(1e-9, math.inf) for labels in lost},
    }
