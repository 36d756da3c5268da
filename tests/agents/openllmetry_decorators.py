"""A loop written by hand on OpenAI's SDK, traced by OpenLLMetry's decorators."""

import asyncio
import json

import script
from openai import AsyncOpenAI
from traceloop.sdk import Traceloop
from traceloop.sdk.decorators import agent, task, tool

Traceloop.init(app_name="decorators")
client = AsyncOpenAI()


async def call(tools, request):
    try:
        result = await tools[request.function.name](**json.loads(request.function.arguments))
    except ConnectionError as error:
        result = str(error)
    return {"role": "tool", "tool_call_id": request.id, "content": json.dumps(result)}


@task(name="turn")
async def turn(messages, tools):
    chunks = await client.chat.completions.create(model="mock", messages=messages, stream=True)
    first, *_ = [chunk async for chunk in chunks]
    message = first.choices[0].delta
    messages.append(message.model_dump())
    messages += await asyncio.gather(*(call(tools, it) for it in message.tool_calls or []))
    return message.content


async def loop(instructions, question, tools):
    messages = [
        {"role": "system", "content": instructions},
        {"role": "user", "content": question},
    ]
    while not (reply := await turn(messages, tools)):
        pass
    return reply


def as_tools(functions):
    def as_tool(function):
        @tool(name=function.__name__)
        async def run(text):
            return await asyncio.to_thread(function, text)

        return run

    return {function.__name__: as_tool(function) for function in functions}


@agent(name="writer")
async def writer(text):
    return await loop(script.WRITER, text, as_tools([script.spell]))


@tool(name="write")
async def write(text):
    return await writer(text)


@agent(name="researcher")
async def researcher():
    tools = as_tools(script.TOOLS) | {"write": write}
    return await loop(script.RESEARCHER, script.QUESTION, tools)


async def ask():
    Traceloop.set_association_properties({"plan": "pro"})
    await researcher()


script.serve(ask)
