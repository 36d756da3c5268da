"""A real Jaeger, on the shipped configuration, stores spans and passes them on."""

import unittest

import hosts
import spans
from hosts import EXAMPLE, EXAMPLE_PHASES, EXPORT, SAMPLE, SAMPLE_SPANS
from stack import Stack, eventually


class Jaeger(unittest.TestCase):
    def setUp(self):
        self.stack = Stack()
        self.addCleanup(self.stack.close)
        self.stack.start_jaeger()

    def assert_copied_to(self, tempo):
        ids = [bytes.fromhex(span.id) for span in spans.stored(self.stack)]
        eventually(lambda: all(id in b"".join(tempo) for id in ids), "every span to reach Tempo")

    def test_http_and_grpc_feed_jaeger_and_tempo(self):
        tempo = self.stack.start_tempo_stand_in()
        hosts.run(EXAMPLE, self.stack.otlp_http)
        self.assertEqual({span.phase for span in spans.stored(self.stack)}, {None, *EXAMPLE_PHASES})
        hosts.run([*EXPORT, SAMPLE, "--protocol", "grpc"], self.stack.otlp_grpc)
        self.assertEqual(len(list(spans.of_service(self.stack, "phasetrace"))), SAMPLE_SPANS)
        self.assert_copied_to(tempo)

    def test_alone_it_gives_the_host_no_error(self):
        warnings = hosts.run([*EXPORT, SAMPLE], self.stack.otlp_http)
        self.assertEqual(warnings, "")
        self.assertEqual(len(spans.stored(self.stack)), SAMPLE_SPANS)

    def test_backends_that_start_late_miss_nothing(self):
        hosts.run(EXAMPLE, self.stack.otlp_http)
        log = self.stack.folder / "jaeger.log"
        for path in ("/v1/traces", "/v1/metrics"):
            eventually(
                lambda: f'{path}\\": dial' in log.read_text(), f"a forward to {path} to fail"
            )
        tempo = self.stack.start_tempo_stand_in()
        self.stack.start_prometheus()
        self.assert_copied_to(tempo)
        runs = "sum(gen_ai_invoke_agent_duration_seconds_count)"
        eventually(lambda: self.stack.query(runs) == {(): 1}, "the run to reach Prometheus")
