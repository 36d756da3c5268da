server:
  http_listen_port: 3200

distributor:
  receivers:
    otlp:
      protocols:
        http: {endpoint: "0.0.0.0:4318"}

storage:
  trace:
    backend: local
    wal: {path: /var/tempo/wal}
    local: {path: /var/tempo/blocks}
    # A search finds spans older than 15 minutes only in blocks it has polled. The default is 5m.
    blocklist_poll: 30s

live_store:
  wal:
    # A search can miss a span that started longer than this before it arrived. The default, 2m,
    # would hide the longest phases and every replayed run.
    ingestion_time_range_slack: 168h

query_frontend:
  metrics:
    max_duration: 168h # as far as a search reaches; the default is 24h

overrides:
  defaults:
    global:
      # Past this, Tempo drops a trace's spans and still reports success. The default is 5 MB.
      max_bytes_per_trace: 50000000

usage_report:
  reporting_enabled: false
