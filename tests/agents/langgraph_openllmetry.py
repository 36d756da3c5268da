"""LangGraph, traced by OpenLLMetry."""

from traceloop.sdk import Traceloop

Traceloop.init(app_name="langgraph")

import graph  # noqa: E402 (the tracer patches `create_agent`)

graph.serve()
