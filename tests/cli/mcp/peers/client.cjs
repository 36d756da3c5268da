// client.cjs CALLS COMMAND...: makes the calls of a JSON list, and prints a line for each.
const { setTimeout: sleep } = require("node:timers/promises");

const isV2 = process.env.SDK === "2";
const base = isV2 ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client";
const { Client } = require(base);
const { StdioClientTransport } = require(isV2 ? `${base}/stdio` : `${base}/stdio.js`);
const { ElicitRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

async function outcome(client, { name, arguments: given = {}, progress, task }) {
  const [params, heard] = [{ name, arguments: given }, []];
  const options = { timeout: name === "hang" ? 300 : 30000 };
  if (progress) options.onprogress = ({ message }) => heard.push(message);
  if (task) {
    let last;
    for await (last of client.experimental.tasks.callToolStream(params, undefined, { task: {} }));
    return last.result.content;
  }
  return [await client.callTool(params, ...(isV2 ? [options] : [undefined, options])), heard];
}

async function main(calls, command, ...args) {
  const options = { capabilities: { elicitation: {} }, versionNegotiation: { mode: "auto" } };
  const client = new Client({ name: "peer", version: "1" }, options);
  client.setRequestHandler(isV2 ? "elicitation/create" : ElicitRequestSchema, () =>
    sleep(50, { action: "accept", content: { sure: true } }),
  );
  await client.connect(new StdioClientTransport({ command, args }));
  // A token that it did not ask for would show here.
  client.onerror = (error) => /progress/.test(error.message) && console.log(error.message);
  for (const call of JSON.parse(calls)) {
    console.log(JSON.stringify(await outcome(client, call).catch(String)));
  }
  await client.close();
}

main(...process.argv.slice(2));
