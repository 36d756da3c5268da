"""The parts of Grafana's dashboard model that we use."""

PROMETHEUS = {"type": "prometheus", "uid": "prometheus"}
TEMPO = {"type": "tempo", "uid": "tempo"}

HEADINGS = {
    "phasetrace_span_kind": "Kind",
    "gen_ai_request_model": "Model",
    "gen_ai_tool_name": "Tool",
    "phasetrace_phase_name": "Phase",
    "phasetrace_cause": "Cause",
    "error_type": "Error type",
}


def panel(kind, title, description, targets, defaults, overrides=(), **rest):
    return {
        "type": kind,
        "title": title,
        "description": description,
        "datasource": PROMETHEUS,
        "targets": targets,
        "fieldConfig": {"defaults": defaults, "overrides": list(overrides)},
        **rest,
    }


def override(field, properties):
    return {
        "matcher": {"id": "byName", "options": field},
        "properties": [{"id": key, "value": value} for key, value in properties.items()],
    }


def instant(name, expr):
    return {"refId": name, "expr": expr, "instant": True, "range": False}


def stat(title, description, expr, alarming=False):
    steps = [
        {"color": "text", "value": None},
        *([{"color": "red", "value": 1}] if alarming else []),
    ]
    defaults = {
        "decimals": 0,
        "noValue": "none reported",
        "thresholds": {"mode": "absolute", "steps": steps},
    }
    targets = [instant("A", expr)]
    return panel("stat", title, description, targets, defaults, options={"graphMode": "none"})


def table(title, description, columns, sort_by):
    """`columns` maps a heading to its query and its unit. Rows are joined on their labels."""
    targets = [{**instant(name, expr), "format": "table"} for name, (expr, _) in columns.items()]
    # Grafana names a value after its query only when there are several.
    values = {f"Value #{name}" if len(columns) > 1 else "Value": name for name in columns}
    organize = {"excludeByName": {"Time": True}, "renameByName": HEADINGS | values}
    units = [override(name, {"unit": unit}) for name, (_, unit) in columns.items()]
    return panel(
        "table",
        title,
        description,
        targets,
        {"noValue": "none reported"},
        units,
        transformations=[{"id": "merge", "options": {}}, {"id": "organize", "options": organize}],
        options={"sortBy": [{"displayName": sort_by, "desc": True}]},
    )


def graph(title, description, expr):
    legend = "{{gen_ai_tool_name}}/{{phasetrace_phase_name}}"
    targets = [{"refId": "A", "expr": expr, "range": True, "legendFormat": legend}]
    # A short-lived process is a single point, which a line alone would not show.
    custom = {"showPoints": "always", "pointSize": 6}
    defaults = {"unit": "s", "min": 0, "noValue": "none reported", "custom": custom}
    return panel("timeseries", title, description, targets, defaults, interval="1m")


def spans(title, description, query, traces, when_empty):
    """A table of Tempo's spans, longest first."""
    target = {
        "refId": "A",
        "queryType": "traceql",
        "query": query,
        "filters": [],
        "tableType": "spans",
        "limit": traces,
        "spss": 100,  # the most that Tempo allows
    }
    # Grafana's own link, on the span id, leads to Explore, which a Viewer may not open.
    link = {
        "title": "Open in Jaeger",
        "url": "http://localhost:16686/trace/${__value.raw}",
        "targetBlank": True,
    }
    trace = override(
        "traceIdHidden",
        {
            "displayName": "Trace",
            "links": [link],
            "custom.hidden": False,
            "custom.hideFrom": {"viz": False},
        },
    )
    shown = r"/traceIdHidden|Start time|Duration|(gen_ai|phasetrace|service)\./"
    return panel(
        "table",
        title,
        description,
        [target],
        {"noValue": when_empty},
        [trace],
        datasource=TEMPO,
        transformations=[{"id": "filterFieldsByName", "options": {"include": {"pattern": shown}}}],
        options={"sortBy": [{"displayName": "Duration", "desc": True}]},
    )


def lay_out(rows):
    """Places rows of `(height, panels)` on the grid, each shared evenly."""
    placed, y = [], 0
    for height, panels in rows:
        width = 24 // len(panels)
        for column, each in enumerate(panels):
            position = {"x": column * width, "y": y, "w": width, "h": height}
            placed.append({"id": len(placed) + 1, **each, "gridPos": position})
        y += height
    return placed
