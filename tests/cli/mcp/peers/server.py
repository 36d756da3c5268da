"""The same tools as server.cjs, on either major version of the Python SDK."""

import asyncio
from typing import Annotated

import mcp
import pydantic
import telemetry  # noqa: F401

IS_V2 = hasattr(mcp, "Client")
if IS_V2:
    from mcp.server.mcpserver import Context, Elicit, Resolve
    from mcp.server.mcpserver import MCPServer as Server
else:
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as Server

server = Server("peer", log_level="CRITICAL")
pending = []


class Consent(pydantic.BaseModel):
    sure: bool


@server.tool()
async def phased(context: Context) -> str:
    for done, message in enumerate(["Connecting", "Downloading page 1", "Downloading page 2"]):
        await context.report_progress(done, 3, message)
        await asyncio.sleep(0.05)
    return "fetched"


@server.tool()
async def late(context: Context) -> str:
    async def afterwards():
        await asyncio.sleep(0.02)
        await context.report_progress(1, 1, "Tidying")

    pending.append(asyncio.create_task(afterwards()))
    return "early"


@server.tool()
def fail() -> str:
    raise OSError("the disk is full")


@server.tool()
async def hang() -> str:
    await asyncio.Event().wait()


if IS_V2:

    def consent() -> Elicit[Consent]:
        return Elicit("Are you sure?", Consent)

    @server.tool()
    def ask(answer: Annotated[Consent, Resolve(consent)]) -> str:
        return str(answer.sure)

else:

    @server.tool()
    async def ask(context: Context) -> str:
        return str((await context.elicit("Are you sure?", Consent)).data.sure)


server.run()
