"""A support agent with a fault to find. Its model is scripted, so it needs no key.

    phasetrace record --out before.jsonl -- python3 examples/pydantic_ai/support.py
    phasetrace record --out after.jsonl -- python3 examples/pydantic_ai/support.py --fixed

It answers 30 tickets of three tenants. Without --fixed, one tenant's manuals have no index.
"""

import asyncio
import random
import sys

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent, RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

TENANTS = ["acme", "globex", "initech"]
INDEXED = TENANTS if "--fixed" in sys.argv else ["acme", "initech"]

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
Agent.instrument_all()
tracer = trace.get_tracer(__name__)


async def work(seconds: float) -> None:
    await asyncio.sleep(seconds * random.uniform(0.9, 1.1))


async def reply(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
    await work(0.15)
    if len(messages) > 1:
        return ModelResponse([TextPart("Clear the tray.")])
    return ModelResponse([ToolCallPart("search", {"query": "paper jam"})])


agent = Agent(FunctionModel(reply, model_name="mock"), name="support", deps_type=str)


@agent.tool
async def search(context: RunContext[str], query: str) -> str:
    """Searches the tenant's manuals."""
    with tracer.start_as_current_span("embed"):
        await work(0.02)
    with tracer.start_as_current_span("query"):
        await work(0.08 if context.deps in INDEXED else 0.48)
    return f"3 pages mention {query}"


async def main() -> None:
    for tenant in TENANTS * 10:
        with tracer.start_as_current_span("ticket", attributes={"tenant": tenant}):
            await agent.run("Why does the printer jam?", deps=tenant)


if __name__ == "__main__":
    asyncio.run(main())
    provider.shutdown()
