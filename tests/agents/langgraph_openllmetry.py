"""LangGraph, traced by OpenLLMetry."""

import graph
from traceloop.sdk import Traceloop

Traceloop.init(app_name="langgraph")
graph.serve()
