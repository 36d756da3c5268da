"""LangGraph, traced by OpenInference."""

import functools

import graph
import script
from openinference.instrumentation.langchain import (
    LangChainInstrumentor,
    get_current_span,
)
from opentelemetry import trace


def inside_its_span(function):
    """This tracer does not make a tool's span the current one."""

    @functools.wraps(function)
    def wrapped(text):
        with trace.use_span(get_current_span()):
            return function(text)

    return wrapped


script.start_tracing()
LangChainInstrumentor().instrument()
graph.serve(inside_its_span)
