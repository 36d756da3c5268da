"""Every PromQL query returns true figures, from real hosts through real Jaeger and Prometheus."""

import time
import unittest

import figures
import hosts
import spans
from hosts import EXAMPLE, EXAMPLE_PHASES, EXPORT, SAMPLE, SAMPLE_SPANS
from shipped import dashboard_queries, documented_queries, fill
from stack import Stack, eventually, get

HOUR = 3600

# A call known from progress alone, whose one attempt failed with no start.
INFERRED = [
    {"type": "run_start", "run_id": "inferred", "timestamp": "2026-01-12T09:40:00Z"},
    {
        "run_id": "inferred",
        "tool_use_id": "1",
        "tool_name": "fetch",
        "phase": "connect",
        "status": "failed",
        "dispatch_elapsed_ms": 5,
        "timestamp": "2026-01-12T09:40:00.5Z",
    },
    {"type": "run_end", "run_id": "inferred", "timestamp": "2026-01-12T09:40:01Z"},
]


def quiet_moment():
    """A time with exports on both sides, so that no event is in doubt as to its side."""
    time.sleep(0.5)
    moment = time.time()
    time.sleep(0.5)
    return moment


class PromQL(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.stack = Stack()
        self.addCleanup(self.stack.close)
        self.stack.start_prometheus()
        self.stack.start_jaeger()

    def wait_for_runs(self, count):
        """Until this many runs are in Jaeger, and in the metrics too."""
        runs = "sum(gen_ai_invoke_agent_duration_seconds_count)"
        eventually(lambda: self.stack.query(runs) == {(): count}, f"{count} runs in Prometheus")
        stored = lambda: sum(span.kind == "run" for span in spans.stored(self.stack))
        eventually(lambda: stored() == count, f"{count} runs in Jaeger")

    def shown(self, start=None, end=None, service=".*"):
        """The dashboard over a time range, by default the last hour."""
        end = end or time.time()
        window = f"{round((end - start) * 1000)}ms" if start else "1h"
        variables = {"service": service, "__range": window, "__interval": window}
        queries = dashboard_queries("promql")
        return {key: self.stack.query(fill(queries[key], **variables), end) for key in queries}

    def assert_shows(self, shown, of, anomalies=None):
        expected = figures.dashboard(of, anomalies or {})
        self.assertCountEqual(
            shown, expected, "figures.py and the dashboard differ in their panels"
        )
        for key in shown:
            with self.subTest(key):
                self.assertEqual(expected[key], shown[key])

    def test_a_process_that_exports_once(self):
        hosts.run(EXAMPLE, self.stack.otlp_http)
        self.wait_for_runs(1)
        stored = spans.stored(self.stack)
        self.assertEqual({span.phase for span in stored}, {None, *EXAMPLE_PHASES})
        self.assert_shows(self.shown(), stored)
        # Long after Prometheus has ceased to count the series as current.
        self.assert_shows(self.shown(end=time.time() + HOUR - 120), stored)
        left = {key: rows for key, rows in self.shown(end=time.time() + HOUR).items() if rows}
        self.assertEqual(left, {("Reused instance ids", "A"): {(): 0}})

    def test_short_processes_add_up_and_can_be_told_apart(self):
        hosts.run(EXAMPLE, self.stack.otlp_http)
        hosts.run(EXAMPLE, self.stack.otlp_http)
        hosts.run([*EXPORT, SAMPLE], self.stack.otlp_http)
        self.wait_for_runs(8)
        stored = spans.stored(self.stack)
        self.assert_shows(self.shown(), stored)

        services = get(f"{self.stack.prometheus}/api/v1/label/service_name/values")["data"]
        self.assertEqual(services, ["entelix-agent", "phasetrace"])
        for service in services:
            own = [span for span in stored if span.service == service]
            self.assert_shows(self.shown(service=service), own)

    def test_long_lived_instances_count_only_what_falls_in_the_range(self):
        first, second, idle = (hosts.LongLived(self.stack, "fleet") for _ in range(3))
        first.feed("early-a-", hosts.sample_events("run-1"))
        second.feed("early-b-", hosts.sample_events())
        idle.feed("early-c-", hosts.sample_events())
        self.wait_for_runs(13)
        middle = quiet_moment()
        # The first instance's failures and retries are new series, born in mid-life.
        first.feed("late-a-", hosts.sample_events())
        second.feed("late-b-", hosts.sample_events("run-1") + INFERRED)
        self.wait_for_runs(21)
        end = quiet_moment()

        stored = spans.stored(self.stack)
        early, late = ([s for s in stored if s.run.startswith(when)] for when in ("early", "late"))
        # The sample starts again on two instances, at times that they have passed.
        anomalies = {"inferred_start": 1, "out_of_order": 2}
        self.assert_shows(self.shown(end=middle), early)
        self.assert_shows(self.shown(start=middle), late, anomalies)
        self.assert_shows(self.shown(), stored, anomalies)
        self.assert_shows(self.shown(start=end), [])

    def test_a_reused_instance_id_is_flagged(self):
        same_id = {"OTEL_RESOURCE_ATTRIBUTES": "service.instance.id=same"}
        flagged = lambda **range: self.shown(**range)["Reused instance ids", "A"] == {(): 1}
        hosts.run(EXAMPLE, self.stack.otlp_http, **same_id)
        self.wait_for_runs(1)
        middle = quiet_moment()
        hosts.run(EXAMPLE, self.stack.otlp_http, **same_id)
        eventually(flagged, "the id to be flagged")
        self.assertTrue(flagged(start=middle))

    def lose_the_sample(self):
        """Jaeger refuses the spans, which go to a wrong path, and takes the metrics."""
        wrong = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{self.stack.otlp_http}/wrong"}
        hosts.LongLived(self.stack, "lossy", **wrong).feed("", hosts.sample_events())
        lost = "sum(phasetrace_spans_lost_total)"
        eventually(lambda: self.stack.query(lost) == {(): SAMPLE_SPANS}, "the loss to be reported")

    def test_lost_spans_are_shown(self):
        self.lose_the_sample()
        shown = self.shown()
        self.assertEqual(shown["Lost spans reported", "A"], {(): SAMPLE_SPANS})
        self.assertEqual(shown["Lost spans by cause", "Spans"], {("refused",): SAMPLE_SPANS})

    def test_the_docs(self):
        hosts.run([*EXPORT, SAMPLE], self.stack.otlp_http)
        self.wait_for_runs(6)
        self.lose_the_sample()
        # The lost copy of the sample is in the metrics all the same.
        expected = figures.docs(2 * spans.stored(self.stack), lost=[("refused", "lossy")])
        queries = documented_queries("promql")
        comments = [query.splitlines()[0] for query in queries]
        self.assertEqual(set(comments), set(expected), "each query needs its figures in figures.py")
        for comment, query in zip(comments, queries):
            with self.subTest(comment):
                self.assertEqual(expected[comment], self.stack.query(query))
