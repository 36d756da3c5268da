-- The same as spans.sql, by JSON paths. It is quicker, and takes more memory.
SELECT name, count(*), quantile_disc((stop - start) / 1e6, [0.5, 0.95, 0.99])
FROM (
    SELECT unnest(found[1]) AS name, unnest(found[2])::BIGINT AS start, unnest(found[3])::BIGINT AS stop
    FROM (
        SELECT [
            json ->> '$.resourceSpans[*].scopeSpans[*].spans[*].name',
            json ->> '$.resourceSpans[*].scopeSpans[*].spans[*].startTimeUnixNano',
            json ->> '$.resourceSpans[*].scopeSpans[*].spans[*].endTimeUnixNano'
        ] AS found
        FROM read_ndjson_objects(?)
    )
)
GROUP BY ALL
ORDER BY ALL
