"""Reads phasetrace's spans back from Jaeger."""

from typing import NamedTuple, Optional

from stack import get


class Span(NamedTuple):
    id: str
    service: str
    run: str
    kind: str
    tool: Optional[str]
    phase: Optional[str]
    attempt: int
    outcome: str
    error: Optional[str]
    inferred: bool
    seconds: float
    model: Optional[str]
    input_tokens: int
    output_tokens: int


def stored(stack):
    services = get(f"{stack.jaeger}/api/v3/services").get("services") or []
    return [span for service in services for span in of_service(stack, service)]


def of_service(stack, service):
    search = {
        "query.service_name": service,
        "query.start_time_min": "2000-01-01T00:00:00Z",
        "query.start_time_max": "2100-01-01T00:00:00Z",
        "query.num_traces": 1000,
        "query.raw_traces": "true",  # keeps duplicates
    }
    for resource in get(f"{stack.jaeger}/api/v3/traces", **search)["result"]["resourceSpans"]:
        for scope in resource["scopeSpans"]:
            yield from (read(span, service) for span in scope["spans"])


def read(span, service):
    values = {each["key"]: next(iter(each["value"].values())) for each in span["attributes"]}
    kinds = {"invoke_agent": "run", "execute_tool": "call", "chat": "model_call", None: "phase"}
    nanoseconds = int(span["endTimeUnixNano"]) - int(span["startTimeUnixNano"])
    return Span(
        id=span["spanId"],
        service=service,
        run=values["phasetrace.run.id"],
        kind=kinds[values.get("gen_ai.operation.name")],
        tool=values.get("gen_ai.tool.name"),
        phase=values.get("phasetrace.phase.name"),
        attempt=int(values.get("phasetrace.phase.attempt", 0)),
        outcome=values["phasetrace.outcome"],
        error=values.get("error.type"),
        inferred=values.get("phasetrace.inferred", False),
        seconds=0 if nanoseconds == 1 else nanoseconds / 1e9,  # Jaeger stores a length of 0 as 1
        model=values.get("gen_ai.request.model"),
        input_tokens=int(values.get("gen_ai.usage.input_tokens", 0)),
        output_tokens=int(values.get("gen_ai.usage.output_tokens", 0)),
    )
