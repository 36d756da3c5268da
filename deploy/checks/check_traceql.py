"""Every TraceQL query parses, and names only our attributes. No Tempo runs them."""

import json
import re
import unittest

from shipped import ROOT, dashboard_queries, documented_queries, fill, output


def emitted():
    """The attributes of src/model/names.rs, each in the scope where Tempo keeps it."""
    source = (ROOT / "src/model/names.rs").read_text()
    names = re.findall(r'&str = "(.+)"', re.search(r"mod attr \{(.*?)\n\}", source, re.DOTALL)[1])
    only_on_metrics = {"phasetrace.span.kind", "phasetrace.cause", "service.instance.id"}
    scopes = {"service": "resource", "exception": "event"}
    return {
        f"{scopes.get(name.split('.')[0], 'span')}.{name}" for name in set(names) - only_on_metrics
    }


def faults(query):
    parsed = json.loads(output("node", "deploy/checks/traceql.cjs", input=query))
    metadata = re.compile(r"(span|event)\.phasetrace\.metadata\..+")
    unknown = {name for name in parsed["attributes"] if not metadata.fullmatch(name)} - emitted()
    return [f"syntax error at {offset}" for offset in parsed["errors"]] + sorted(unknown)


class TraceQL(unittest.TestCase):
    def assert_sound(self, queries):
        self.assertTrue(queries, "no query was found")
        for query in queries:
            with self.subTest(query):
                self.assertEqual(faults(query), [])

    def test_the_dashboard(self):
        queries = dashboard_queries("traceql").values()
        self.assert_sound([fill(query, service=".*", slower_than="1ms") for query in queries])

    def test_the_docs(self):
        self.assert_sound(documented_queries("traceql"))

    def test_faults_are_noticed(self):
        # The parser never throws, so a change in its tree could let everything through.
        self.assertRegex(faults('{ span.error.type == "x" }')[0], "syntax error")
        self.assertEqual(faults('{ span.phase = "x" }'), ["span.phase"])
        self.assertEqual(faults('{ span.service.name = "x" }'), ["span.service.name"])
