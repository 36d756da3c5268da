-- What a user would write in place of `phasetrace report`, for OTLP/JSON. It reads only names and times.
SELECT span.name, count(*), quantile_disc((span.endTimeUnixNano - span.startTimeUnixNano) / 1e6, [0.5, 0.95, 0.99])
FROM (
    SELECT unnest(scope.spans) AS span FROM (
        SELECT unnest(resource.scopeSpans) AS scope FROM (
            SELECT unnest(resourceSpans) AS resource
            FROM read_json(?, format = 'newline_delimited', columns = {
                resourceSpans: 'STRUCT(scopeSpans STRUCT(spans STRUCT(
                    name VARCHAR, startTimeUnixNano BIGINT, endTimeUnixNano BIGINT
                )[])[])[]'
            })
        )
    )
)
GROUP BY ALL
ORDER BY ALL
