"""Work that hangs is on the dashboard and raises the alert, until it ends."""

import unittest
from typing import Any

import hosts
from shipped import dashboard_queries, fill
from stack import Stack, eventually, get


def download(status: str, seconds: int) -> dict[str, Any]:
    call = {"run_id": "run", "tool_use_id": "1", "tool_name": "fetch"}
    return {**call, "phase": "download", "status": status, "dispatch_elapsed_ms": seconds * 1000}


class Stuck(unittest.TestCase):
    def setUp(self) -> None:
        self.stack = Stack()
        self.addCleanup(self.stack.close)
        self.stack.start_prometheus()
        self.stack.start_jaeger()

    def shown(self, column: str) -> dict[tuple[str, ...], float]:
        query = dashboard_queries("promql")["Open now", column]
        return self.stack.query(fill(query, service=".*"))

    def alerts(self) -> list[tuple[str, str]]:
        alerts = get(f"{self.stack.prometheus}/api/v1/alerts")["data"]["alerts"]
        labels = [alert["labels"] for alert in alerts if alert["state"] == "firing"]
        return sorted((it["service_name"], it.get("phasetrace_phase_name", "")) for it in labels)

    def test_a_hang_is_shown_and_alerted_while_it_lasts(self) -> None:
        hung, young = (hosts.LongLived(self.stack, name) for name in ("hung", "young"))
        hung.feed("a-", [download("started", 0), download("running", 600)])
        young.feed("b-", [download("started", 0)])
        eventually(lambda: self.alerts() == [("hung", ""), ("hung", "download")], "the alert")
        phase = ("fetch", "download", "phase")
        self.assertEqual(self.shown("Open"), {("fetch", "call"): 2, phase: 2, ("run",): 2})
        self.assertAlmostEqual(self.shown("Oldest")[phase], 630, delta=30)

        hung.feed("a-", [download("completed", 660)])
        eventually(lambda: not self.alerts(), "the alert to end")
        self.assertEqual(self.shown("Open")[phase], 1)
