"""Prints the dashboard: python3 -B deploy/dashboard > deploy/grafana/dashboard.json"""

import json

from grafana import PROMETHEUS, graph, lay_out, spans, stat, table
from promql import CALLS, FAILED, MODEL, MODELS, PHASE, PHASES, TOKENS, TOOL, UNMEASURED
from promql import count, ended, for_each, gained, percentile, reused_ids, seconds, select, total

RANKS = [50, 95, 99]
ESTIMATE = (
    "A percentile is known only to its histogram bucket, whose upper edge is up to 3 times its"
    " lower. Under 1 ms and over an hour, lengths are not told apart. `phasetrace report` is exact."
)

calls, attempts = ended("call", by=TOOL), ended("phase", by=PHASE)
phase_time, time_in_phases = seconds(PHASES, PHASE), seconds(PHASES, TOOL)
lost = gained("phasetrace_spans_lost_total")

summary = [
    stat("Runs", "Runs that ended, sampled or not.", ended("run")),
    stat("Calls", "Tool calls that ended.", ended("call")),
    stat(
        "Failed calls",
        "A failed phase does not fail its call.",
        f"{ended('call', FAILED)} or 0 * {ended('call')}",
    ),
    stat(
        "Unmeasured spans",
        "Inferred and unfinished spans. They are counted, but are in no figure of time.",
        f"{total(gained(UNMEASURED))} or 0 * {total(gained('phasetrace_anomalies_total'))}",
    ),
    stat(
        "Lost spans reported",
        "Spans that a host could not deliver. What it loses in a crash, or abandons at the end of"
        " its shutdown, is not here.",
        total(lost),
        alarming=True,
    ),
    stat(
        "Reused instance ids",
        "Above 0, the other figures may be too low: processes shared a `service.instance.id`.",
        reused_ids(),
        alarming=True,
    ),
]

OPEN_BY = f"phasetrace_span_kind, {PHASE}, {MODEL}"
open_now = table(
    "Open now",
    "As each host last reported it, by default once a minute. A host that dies stays for 5 minutes.",
    {
        "Open": (f"{total(select('phasetrace_spans_open'), OPEN_BY)} > 0", "none"),
        "Oldest": (f"max by ({OPEN_BY}) ({select('phasetrace_spans_open_age_seconds')}) > 0", "s"),
    },
    sort_by="Oldest",
)

model_calls = ended("model_call", by=MODEL)
tokens = {
    kind: total(gained(TOKENS, f'gen_ai_token_type="{kind}"'), MODEL) for kind in ("input", "output")
}
models = table(
    "Models (percentiles are estimates)",
    "The counts, the mean and the tokens are exact. A percentile is known only to its histogram"
    " bucket, whose upper edge is twice its lower.",
    {
        "Calls": (f"{model_calls} > 0", "none"),
        "Failed": (for_each(model_calls, ended("model_call", FAILED, by=MODEL)), "none"),
        "Mean": (f"{seconds(MODELS, MODEL)} / {count(MODELS, MODEL)}", "s"),
        **{f"p{rank}": (percentile(rank, histogram=MODELS, by=MODEL), "s") for rank in RANKS},
        "Input tokens": (for_each(model_calls, tokens["input"]), "short"),
        "Output tokens": (for_each(model_calls, tokens["output"]), "short"),
    },
    sort_by="Calls",
)

latency = table(
    "Latency by phase (percentiles are estimates)",
    f"Attempts that completed or failed. The count and the mean are exact. {ESTIMATE}",
    {
        "Measured": (count(PHASES, PHASE), "none"),
        "Mean": (f"{phase_time} / {count(PHASES, PHASE)}", "s"),
        **{f"p{rank}": (percentile(rank), "s") for rank in RANKS},
    },
    sort_by="p95",
)

trends = [
    graph(
        f"p{rank} by phase (estimate)",
        f"Each point covers a minute or more, and appears once that is over. {ESTIMATE}",
        percentile(rank, window="$__interval"),
    )
    for rank in RANKS
]

time = table(
    "Where each tool's time goes",
    "The share is of the tool's time in phases. Phases that overlap each count in full.",
    {
        "Total": (phase_time, "s"),
        "Share": (
            f"{phase_time} / on ({TOOL}) group_left () ({time_in_phases} > 0)",
            "percentunit",
        ),
    },
    sort_by="Total",
)

tools = table(
    "Tools",
    "Calls known from progress alone are counted, but have no time of their own.",
    {
        "Calls": (f"{calls} > 0", "none"),
        "Failed": (for_each(calls, ended("call", FAILED, by=TOOL)), "none"),
        "Time in calls": (seconds(CALLS, TOOL), "s"),
        "Time in phases": (time_in_phases, "s"),
    },
    sort_by="Time in calls",
)

failures = table(
    "Failures and retries by phase",
    "A retry is any attempt at a phase after its first in the same call.",
    {
        "Attempts": (f"{attempts} > 0", "none"),
        "Failed": (for_each(attempts, ended("phase", FAILED, by=PHASE)), "none"),
        "Retries": (
            for_each(attempts, total(gained("phasetrace_phase_retries_total"), PHASE)),
            "none",
        ),
    },
    sort_by="Failed",
)

errors = table(
    "Failed calls by error type",
    "An error that came after its call had ended, or fitted several, is only in the traces.",
    {"Calls": (f"{ended('call', FAILED, by=f'{TOOL}, error_type')} > 0", "none")},
    sort_by="Calls",
)

TRACES = 200
slowest = spans(
    f"Slowest phases over $slower_than, in up to {TRACES} traces",
    f"Tempo cannot sort: it returns the first {TRACES} sampled traces it finds, and up to 100"
    " phases of each. If there are more, raise *Slower than* to be sure of seeing the slowest.",
    # A raw string, since Grafana escapes the service's name with backslashes.
    "{ resource.service.name =~ `${service:regex}` && span.phasetrace.phase.name != nil"
    " && duration > $slower_than }"
    " | select(span.gen_ai.tool.name, span.phasetrace.phase.name, span.phasetrace.outcome)",
    TRACES,
    when_empty="None found. Tempo hides the last 30 s, and a replayed run is at its own time.",
)

losses = table(
    "Lost spans by cause",
    "docs/delivery.md explains each cause.",
    {"Spans": (f"{total(lost, 'phasetrace_cause')} > 0", "none")},
    sort_by="Spans",
)

anomalies = table(
    "Events dropped, cut or repaired",
    "The rustdoc of `Anomaly` explains each cause.",
    {"Count": (f"{total(gained('phasetrace_anomalies_total'), 'phasetrace_cause')} > 0", "none")},
    sort_by="Count",
)

variables = [
    {
        "name": "service",
        "label": "Service",
        "type": "query",
        "datasource": PROMETHEUS,
        "query": "label_values(service_name)",
        "refresh": 2,  # whenever the time range changes
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    },
    {
        "name": "slower_than",
        "label": "Slower than",
        "type": "custom",
        "query": "1ms,10ms,100ms,1s,10s,1m,10m",
        "current": {"text": "1ms", "value": "1ms"},
    },
]

rows = [
    (4, summary),
    (6, [open_now]),
    (6, [models]),
    (10, [latency]),
    (8, trends),
    (10, [time, tools]),
    (10, [failures, errors]),
    (10, [slowest]),
    (7, [losses, anomalies]),
]

dashboard = {
    "uid": "phasetrace",
    "title": "phasetrace",
    "schemaVersion": 42,
    "time": {"from": "now-1h", "to": "now"},
    "refresh": "10s",
    "templating": {"list": variables},
    "panels": lay_out(rows),
}

print(json.dumps(dashboard, indent=2))
