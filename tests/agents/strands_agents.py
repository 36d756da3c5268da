"""Strands Agents, with its own tracing."""

import script
from openai import AsyncOpenAI
from strands import Agent, tool
from strands.models.openai import OpenAIModel

script.start_tracing()
# Without one, Strands makes a client for each request, inside the model's span.
client = AsyncOpenAI()


def agent(name, instructions, functions):
    return Agent(
        model=OpenAIModel(client=client, model_id="mock"),
        name=name,
        system_prompt=instructions,
        tools=[tool(function) for function in functions],
        trace_attributes={"plan": "pro"},
        callback_handler=None,
    )


async def write(text: str) -> str:
    """Asks the writer."""
    return str(await agent("writer", script.WRITER, [script.spell]).invoke_async(text))


async def ask():
    researcher = agent("researcher", script.RESEARCHER, [*script.TOOLS, write])
    await researcher.invoke_async(script.QUESTION)


script.serve(ask)
