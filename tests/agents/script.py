"""What all the Python agents do: their tools, and the web requests that they serve.

RUNS requests come from three tenants in turn. For SLOW_TENANT, `search/query` is six times as slow.
With SENT set, the spans also go to that file as they are sent, with their prompts.
"""

import asyncio
import json
import os
import time

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter

TENANTS = ["acme", "globex", "initech"]
QUESTION = "Why does the printer jam?"
RESEARCHER = "You are a researcher."
WRITER = "You are a writer."

tracer = trace.get_tracer("app")
tenant = None


def start_tracing():
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def step(name, millis, error=None):
    with tracer.start_as_current_span(name):
        time.sleep(millis / 1000)
        if error:
            raise error


def search(text: str) -> str:
    """Searches the manuals."""
    step("embed", 20)
    step("query", 480 if tenant == os.environ.get("SLOW_TENANT") else 80)
    return "Page 12 is about the tray."


def fetch(text: str) -> str:
    """Downloads a manual."""
    time.sleep(0.03)
    raise ConnectionError("the library is closed")


def lookup(text: str) -> dict:
    """Looks a ticket up."""
    time.sleep(0.03)
    return {"error": "no such ticket"}


def upload(text: str) -> str:
    """Saves notes."""
    try:
        step("send", 20, TimeoutError("no answer"))
    except TimeoutError:
        time.sleep(0.15)
        step("send", 20)
    return "Saved."


def spell(text: str) -> str:
    """Checks the spelling."""
    time.sleep(0.03)
    return "No mistakes."


TOOLS = [search, fetch, lookup, upload]


class Sent(SpanExporter):
    def export(self, spans):
        with open(os.environ["SENT"], "a") as file:
            print(json.dumps(MessageToDict(encode_spans(spans))), file=file)


def serve(ask):
    """`ask` is a coroutine function that runs the researcher."""

    async def requests():
        global tenant
        for number in range(int(os.environ.get("RUNS", "3"))):
            tenant = TENANTS[number % len(TENANTS)]
            attributes = {"tenant": tenant, "http.request.method": "POST"}
            with tracer.start_as_current_span("POST /ask", attributes=attributes):
                await ask()

    provider = trace.get_tracer_provider()
    if "SENT" in os.environ:
        provider.add_span_processor(BatchSpanProcessor(Sent()))
    asyncio.run(requests())
    provider.shutdown()
