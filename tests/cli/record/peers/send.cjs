// Sends what send.py does, with OpenTelemetry's SDK for Node.js.
const { context, trace } = require("@opentelemetry/api");
const { BatchSpanProcessor, NodeTracerProvider } = require("@opentelemetry/sdk-trace-node");

const packages = { "http/protobuf": "proto", "http/json": "http", grpc: "grpc" };
const suffix = packages[process.env.OTEL_EXPORTER_OTLP_PROTOCOL];
const { OTLPTraceExporter } = require(`@opentelemetry/exporter-trace-otlp-${suffix}`);
const provider = new NodeTracerProvider({
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
const tracer = provider.getTracer("peer");

function span(name, parent, start, end, attributes) {
  const at = (millis) => new Date(1767225600000 + millis);
  const inside = parent ? trace.setSpan(context.active(), parent) : undefined;
  const made = tracer.startSpan(name, { attributes, startTime: at(start) }, inside);
  made.end(at(end));
  return made;
}

for (let number = 0; number < 300; number++) {
  const operation = "gen_ai.operation.name";
  const run = span("invoke_agent réviseur", null, 0, 1000, { [operation]: "invoke_agent", ratio: 0.5 });
  const chat = { "gen_ai.usage.input_tokens": 12, "gen_ai.input.messages": ["PRIVATE"] };
  span("chat m", run, 0, 300, { [operation]: "chat", ...chat });
  const error = number % 3 === 0 ? { "error.type": "Timeout" } : {};
  const call = span("execute_tool search", run, 300, 900, { [operation]: "execute_tool", ...error });
  span("query", call, 350, 800, { cached: false });
}
provider.shutdown();
