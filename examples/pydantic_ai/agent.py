"""A Pydantic AI agent that knows nothing of phasetrace. Its model is a test one, so it needs no key.

    pip install -r examples/pydantic_ai/requirements.txt
    phasetrace record -- python3 examples/pydantic_ai/agent.py

By itself it prints its spans, which `phasetrace report` can read too.
"""

import os
import time

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

provider = TracerProvider(resource=Resource.create({"service.name": "pydantic-agent"}))
if os.environ.get("OTEL_TRACES_EXPORTER") != "otlp":
    provider.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter()))
if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
tracer = trace.get_tracer(__name__)

Agent.instrument_all()
agent = Agent(TestModel(), name="librarian")


@agent.tool_plain
def search(query: str) -> str:
    """Searches the manuals."""
    # Any span directly inside a tool is one of its phases.
    with tracer.start_as_current_span("embed"):
        time.sleep(0.02)
    with tracer.start_as_current_span("query"):
        time.sleep(0.06)
    return f"3 pages mention {query}"


if __name__ == "__main__":
    for _ in range(3):
        agent.run_sync("Why does the printer jam?")
    provider.shutdown()
