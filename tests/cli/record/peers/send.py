"""Sends 300 runs of fixed times with OpenTelemetry's SDK, by OTEL_EXPORTER_OTLP_PROTOCOL."""

import os

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

PROTOCOL = os.environ["OTEL_EXPORTER_OTLP_PROTOCOL"]
if PROTOCOL == "grpc":
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
elif PROTOCOL == "http/json":
    from opentelemetry.exporter.otlp.json.http.trace_exporter import OTLPSpanExporter
else:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("peer")


def span(name, parent, start, end, attributes):
    since = 1_767_225_600_000
    context = trace.set_span_in_context(parent) if parent else None
    made = tracer.start_span(
        name, context, attributes=attributes, start_time=(since + start) * 10**6
    )
    made.end((since + end) * 10**6)
    return made


for number in range(300):
    operation = "gen_ai.operation.name"
    run = span("invoke_agent réviseur", None, 0, 1000, {operation: "invoke_agent", "ratio": 0.5})
    chat = {"gen_ai.usage.input_tokens": 12, "gen_ai.input.messages": ["PRIVATE"]}
    span("chat m", run, 0, 300, {operation: "chat", **chat})
    error = {"error.type": "Timeout"} if number % 3 == 0 else {}
    call = span("execute_tool search", run, 300, 900, {operation: "execute_tool", **error})
    span("query", call, 350, 800, {"cached": False})
provider.shutdown()
