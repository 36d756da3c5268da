"""A real Pydantic AI agent, with its test model, whose tool fails with a key in its URL."""

import contextlib

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

URL = "https://weather.example/v1?city=Oslo&api_key=Zq81hunter2Lm"

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
Agent.instrument_all()
agent = Agent(TestModel(), name="forecaster")


@agent.tool_plain
def weather(city: str) -> str:
    with trace.get_tracer(__name__).start_as_current_span(f"GET {URL}") as span:
        span.set_attribute("http.url", URL)
        raise ConnectionError(f"403 Forbidden for url '{URL}'")


with contextlib.suppress(ConnectionError):
    agent.run_sync("Will it rain?")
