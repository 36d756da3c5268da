"""The LangGraph agent that two tracers are tried on."""

import script
from langchain import agents
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI


def serve(wrap=lambda function: function):
    """`wrap` is applied to each tool's function."""
    model = ChatOpenAI(model="mock", stream_usage=True)
    writer = agents.create_agent(
        model, [tool(wrap(script.spell))], system_prompt=script.WRITER, name="writer"
    )

    def write(text: str) -> str:
        """Asks the writer."""
        return writer.invoke({"messages": [text]})["messages"][-1].content

    researcher = agents.create_agent(
        model,
        [tool(wrap(function)) for function in [*script.TOOLS, write]],
        system_prompt=script.RESEARCHER,
        name="researcher",
        # It hands a tool's exception to the model.
        middleware=[ToolRetryMiddleware(max_retries=0)],
    )

    async def ask():
        question, config = {"messages": [script.QUESTION]}, {"metadata": {"plan": "pro"}}
        for _ in researcher.stream(question, config, stream_mode="messages"):
            pass

    script.serve(ask)
