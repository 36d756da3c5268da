// mcp_client.cjs CALLS COMMANDS: calls `echo` on each server of a JSON list, in turns, with the
// official SDK. Prints each one's round trips in microseconds.
const { Client } = require("@modelcontextprotocol/sdk/client");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const CALLS_PER_TURN = 100;

async function connect([command, ...args]) {
  const client = new Client({ name: "benchmark", version: "1" });
  await client.connect(new StdioClientTransport({ command, args, env: process.env, stderr: "ignore" }));
  return { client, took: [] };
}

async function main(calls, commands) {
  const connections = await Promise.all(commands.map(connect));
  for (let turn = 0; turn < calls / CALLS_PER_TURN; turn++) {
    for (const { client, took } of connections) {
      for (let call = 0; call < CALLS_PER_TURN; call++) {
        const start = performance.now();
        await client.callTool({ name: "echo", arguments: { message: "hello" } });
        took.push(1000 * (performance.now() - start));
      }
    }
  }
  await Promise.all(connections.map(({ client }) => client.close()));
  console.log(JSON.stringify(connections.map(({ took }) => took)));
}

main(...process.argv.slice(2).map((argument) => JSON.parse(argument)));
