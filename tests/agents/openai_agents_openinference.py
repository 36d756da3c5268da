"""The OpenAI Agents SDK, traced by OpenInference."""

import script
from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from openai import AsyncOpenAI
from openinference.instrumentation import using_metadata
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

script.start_tracing()
# It takes the place of the SDK's own upload.
OpenAIAgentsInstrumentor().instrument(exclusive_processor=True)

model = OpenAIChatCompletionsModel("mock", AsyncOpenAI())
writer = Agent(
    "writer", instructions=script.WRITER, model=model, tools=[function_tool(script.spell)]
)


async def write(text: str) -> str:
    """Asks the writer."""
    return (await Runner.run(writer, text)).final_output


tools = [function_tool(function) for function in [*script.TOOLS, write]]
researcher = Agent("researcher", instructions=script.RESEARCHER, model=model, tools=tools)


async def ask():
    with using_metadata({"plan": "pro"}):
        async for _ in Runner.run_streamed(researcher, script.QUESTION).stream_events():
            pass


script.serve(ask)
