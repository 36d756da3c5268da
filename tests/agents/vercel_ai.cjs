// The Vercel AI SDK, with its own tracing. It does what script.py does.
const { appendFileSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { createOpenAI } = require("@ai-sdk/openai");
const { SpanStatusCode, trace } = require("@opentelemetry/api");
const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-http");
const { JsonTraceSerializer } = require("@opentelemetry/otlp-transformer");
const { BatchSpanProcessor, NodeTracerProvider } = require("@opentelemetry/sdk-trace-node");
const { generateText, stepCountIs, streamText, tool } = require("ai");
const { z } = require("zod");

const { RUNS = 3, SENT, SLOW_TENANT } = process.env;
const sent = {
  export(spans, done) {
    appendFileSync(SENT, `${Buffer.from(JsonTraceSerializer.serializeRequest(spans))}\n`);
    done({ code: 0 });
  },
  async shutdown() {},
};
const exporters = SENT ? [new OTLPTraceExporter(), sent] : [new OTLPTraceExporter()];
const provider = new NodeTracerProvider({
  spanProcessors: exporters.map((exporter) => new BatchSpanProcessor(exporter)),
});
provider.register();
const tracer = trace.getTracer("app");
let tenant;

async function step(name, millis, error) {
  const span = tracer.startSpan(name);
  await sleep(millis);
  if (error) span.setStatus({ code: SpanStatusCode.ERROR, message: error });
  span.end();
}

function agent(name, functions) {
  const inputSchema = z.object({ text: z.string() });
  const tools = Object.entries(functions).map(([key, execute]) => [key, tool({ inputSchema, execute })]);
  return {
    model: createOpenAI().chat("mock"),
    system: `You are a ${name}.`,
    tools: Object.fromEntries(tools),
    stopWhen: stepCountIs(10),
    experimental_telemetry: { isEnabled: true, functionId: name, metadata: { plan: "pro" } },
  };
}

const writer = agent("writer", { spell: () => sleep(30, "No mistakes.") });
const researcher = agent("researcher", {
  async search() {
    await step("embed", 20);
    await step("query", tenant === SLOW_TENANT ? 480 : 80);
    return "Page 12 is about the tray.";
  },
  async fetch() {
    await sleep(30);
    throw new Error("the library is closed");
  },
  lookup: () => sleep(30, { error: "no such ticket" }),
  async upload() {
    await step("send", 20, "no answer");
    await sleep(150);
    await step("send", 20);
    return "Saved.";
  },
  write: async ({ text }) => (await generateText({ ...writer, prompt: text })).text,
});

async function serve() {
  for (let number = 0; number < RUNS; number++) {
    tenant = ["acme", "globex", "initech"][number % 3];
    const attributes = { tenant, "http.request.method": "POST" };
    await tracer.startActiveSpan("POST /ask", { attributes }, async (span) => {
      await streamText({ ...researcher, prompt: "Why does the printer jam?" }).consumeStream();
      span.end();
    });
  }
  await provider.shutdown();
}

serve();
