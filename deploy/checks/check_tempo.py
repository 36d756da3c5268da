"""Tempo's limits lose no trace, and agree with each other. No Tempo reads them."""

import re
import unittest
from pathlib import Path

CONFIG = Path(__file__).parents[1] / "tempo.yaml"


def settings() -> dict[str, str]:
    """Each value by its dotted path. The file indents by two spaces."""
    found: dict[str, str] = {}
    path: list[str] = []
    for indent, key, value in re.findall(
        r"^( *)(\w+): *([^#\n]*)", CONFIG.read_text(), re.MULTILINE
    ):
        path[len(indent) // 2 :] = [key]
        found[".".join(path)] = value.strip()
    return found


class Tempo(unittest.TestCase):
    def test_the_largest_trace_that_is_stored_can_be_returned(self) -> None:
        largest = int(settings()["overrides.defaults.global.max_bytes_per_trace"])
        for limit in [
            "server.grpc_server_max_recv_msg_size",
            "server.grpc_server_max_send_msg_size",
            "querier.frontend_worker.grpc_client_config.max_send_msg_size",
        ]:
            self.assertGreater(int(settings()[limit]), largest, limit)

    def test_a_replay_may_send_any_number_of_traces(self) -> None:
        self.assertEqual(settings()["overrides.defaults.ingestion.max_traces_per_user"], "0")

    def test_the_dashboard_may_search_any_range(self) -> None:
        self.assertEqual(settings()["query_frontend.search.max_duration"], "0s")
