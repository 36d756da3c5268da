"""client.py CALLS COMMAND...: makes the calls of a JSON list, and prints a line for each."""

import asyncio
import contextlib
import json
import sys

import mcp
import telemetry  # noqa: F401


async def consent(*_):
    await asyncio.sleep(0.05)
    return mcp.types.ElicitResult(action="accept", content={"sure": True})


async def outcome(session, name, arguments=None, progress=False):
    heard = []

    async def listen(_done, _total, message):
        heard.append(message)

    try:
        call = session.call_tool(name, arguments, progress_callback=listen if progress else None)
        result = await asyncio.wait_for(call, 0.3 if name == "hang" else 30)
        return [result.model_dump(mode="json", by_alias=True), heard]
    except Exception as error:  # noqa: BLE001
        return repr(error)


async def main(calls, command, *args):
    transport = mcp.stdio_client(mcp.StdioServerParameters(command=command, args=list(args)))
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        if hasattr(mcp, "Client"):
            session = await enter(mcp.Client(transport, elicitation_callback=consent))
        else:
            streams = await enter(transport)
            session = await enter(mcp.ClientSession(*streams, elicitation_callback=consent))
            await session.initialize()
        for call in json.loads(calls):
            print(json.dumps(await outcome(session, **call)), flush=True)


asyncio.run(main(*sys.argv[1:]))
