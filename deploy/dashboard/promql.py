"""The dashboard's PromQL."""

PHASES = "phasetrace_phase_duration_seconds"
CALLS = "gen_ai_execute_tool_duration_seconds"
RUNS = "gen_ai_invoke_agent_duration_seconds"
MODELS = "gen_ai_client_operation_duration_seconds"
TOKENS = "gen_ai_client_token_usage_sum"
UNMEASURED = "phasetrace_spans_unmeasured_total"

MODEL = "gen_ai_request_model"
TOOL = "gen_ai_tool_name"
PHASE = f"{TOOL}, phasetrace_phase_name"

SERVICE = 'service_name=~"$service"'
FAILED = 'phasetrace_outcome="failed"'
# As in `phasetrace report`: the length of work that was cut off says nothing about its speed.
RAN_TO_ITS_END = 'phasetrace_outcome=~"completed|failed"'


def select(metric, *matchers):
    return f"{metric}{{{', '.join([SERVICE, *matchers])}}}"


def before(series, window):
    """The last value before the window. A day bridges a host's sleep, or an outage of the stack."""
    return f"last_over_time({series}[1d] offset {window})"


def gained(metric, *matchers, window="$__range"):
    """Exactly what each series of a counter gained in the window.

    `increase` will not do: it extrapolates, and misses what a series' first sample holds, such as
    a long-lived host's first failure. Each process has series of its own, which start from nothing,
    so a subtraction is exact. `reused_ids` tells when that does not hold.
    """
    series = select(metric, *matchers)
    last = f"last_over_time({series}[{window}])"
    return f"({last} - {before(series, window)} >= 0 or {last})"


def reused_ids():
    """How many instance ids had a counter go back in the range, as it does on a restart."""
    falls = [
        f"resets({series}[$__range]) > 0"
        f" or min_over_time({series}[$__range]) < {before(series, '$__range')}"
        for series in map(
            select, [f"{PHASES}_count", f"{CALLS}_count", f"{RUNS}_count", UNMEASURED]
        )
    ]
    return f"count(count by (job, instance) ({' or '.join(falls)})) or vector(0)"


def total(series, by=""):
    return f"sum by ({by}) ({series})"


def ended(kind, *matchers, by=""):
    """Spans of a kind, also the inferred and unfinished ones that no histogram holds."""
    histogram = {"run": RUNS, "call": CALLS, "model_call": MODELS, "phase": PHASES}[kind]
    unmeasured = gained(UNMEASURED, f'phasetrace_span_kind="{kind}"', *matchers)
    return total(f"{gained(f'{histogram}_count', *matchers)} or {unmeasured}", by)


def count(histogram, by):
    return f"({total(gained(f'{histogram}_count', RAN_TO_ITS_END), by)} > 0)"


def seconds(histogram, by):
    return f"({total(gained(f'{histogram}_sum', RAN_TO_ITS_END), by)} and {count(histogram, by)})"


def percentile(rank, window="$__range", histogram=PHASES, by=PHASE):
    buckets = total(gained(f"{histogram}_bucket", RAN_TO_ITS_END, window=window), f"le, {by}")
    # The comparison drops the NaN of a phase that was idle.
    return f"histogram_quantile({rank / 100}, {buckets}) >= 0"


def for_each(row, figure):
    """The figure for every row that is not idle, and 0 where it has no series."""
    return f"({figure} or 0 * {row}) and {row} > 0"
