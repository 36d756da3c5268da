// The same tools as server.py, on either major version of the TypeScript SDK.
const { setTimeout: sleep } = require("node:timers/promises");

const isV2 = process.env.SDK === "2";
const sdk = require(isV2 ? "@modelcontextprotocol/server" : "@modelcontextprotocol/sdk/server/mcp.js");

const say = (text) => ({ content: [{ type: "text", text }] });
const question = {
  message: "Are you sure?",
  requestedSchema: { type: "object", properties: { sure: { type: "boolean" } } },
};

function report(context, progress, message) {
  const request = isV2 ? context.mcpReq : context;
  const params = { progressToken: request._meta?.progressToken, progress, message };
  if (params.progressToken === undefined) return;
  return (request.notify ?? request.sendNotification)({ method: "notifications/progress", params });
}

function create() {
  const server = new sdk.McpServer({ name: "peer", version: "1" });
  const tools = {
    async phased(context) {
      for (const step of ["Connecting", "Downloading page 1", "Downloading page 2"].entries()) {
        await report(context, ...step);
        await sleep(50);
      }
      return say("fetched");
    },
    late(context) {
      sleep(20).then(() => report(context, 1, "Tidying")).catch(() => {});
      return say("early");
    },
    fail: () => Promise.reject(new Error("the disk is full")),
    hang: () => new Promise(() => {}),
    async ask(context) {
      if (!isV2) return say((await server.server.elicitInput(question)).action);
      if (sdk.acceptedContent(context.mcpReq.inputResponses, "consent")) return say("accept");
      return sdk.inputRequired({ inputRequests: { consent: sdk.inputRequired.elicit(question) } });
    },
  };
  for (const [name, tool] of Object.entries(tools)) server.registerTool(name, {}, tool);
  return server;
}

if (isV2) {
  require("@modelcontextprotocol/server/stdio").serveStdio(create);
} else {
  const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
  create().connect(new StdioServerTransport());
}
