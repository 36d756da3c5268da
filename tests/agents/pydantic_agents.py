"""Pydantic AI, with its own tracing."""

import script
from pydantic_ai import Agent, ModelRetry

script.start_tracing()
Agent.instrument_all()

MODEL = "openai-chat:mock"
writer = Agent(MODEL, name="writer", instructions=script.WRITER, tools=[script.spell])


def fetch(text: str) -> str:
    """Downloads a manual. Any other exception would end the run."""
    try:
        return script.fetch(text)
    except ConnectionError as error:
        raise ModelRetry(str(error)) from error


async def write(text: str) -> str:
    """Asks the writer."""
    return (await writer.run(text)).output


tools = [script.search, fetch, script.lookup, script.upload, write]
researcher = Agent(MODEL, name="researcher", instructions=script.RESEARCHER, tools=tools)


async def ask():
    async with researcher.run_stream(script.QUESTION, metadata={"plan": "pro"}) as run:
        await run.get_output()


script.serve(ask)
