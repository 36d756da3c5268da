-- What a user would write in place of `phasetrace report`.
SELECT tool_name, phase, count(*), quantile_disc(took, [0.5, 0.95, 0.99])
FROM (
    SELECT tool_name, phase, status, dispatch_elapsed_ms - lag(dispatch_elapsed_ms)
        OVER (PARTITION BY run_id, tool_use_id, phase ORDER BY dispatch_elapsed_ms) AS took
    FROM read_json(?, format = 'newline_delimited', columns = {
        run_id: 'VARCHAR', tool_use_id: 'VARCHAR', tool_name: 'VARCHAR', phase: 'VARCHAR',
        status: 'VARCHAR', dispatch_elapsed_ms: 'BIGINT'
    })
    WHERE status IN ('started', 'completed', 'failed')
)
WHERE status <> 'started'
GROUP BY ALL
ORDER BY ALL
