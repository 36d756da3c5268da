server:
  http_listen_port: 3200
  # A trace passes between Tempo's parts as one gRPC message, so these and the querier's limit
  # below must exceed `max_bytes_per_trace`. The default is 16 MiB.
  grpc_server_max_recv_msg_size: 104857600
  grpc_server_max_send_msg_size: 104857600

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

querier:
  frontend_worker:
    grpc_client_config:
      max_send_msg_size: 104857600

query_frontend:
  search:
    max_duration: 0s # any range; past the default, 168h, the dashboard's search would fail
  metrics:
    max_duration: 336h # all that is kept; the default is 24h

overrides:
  defaults:
    ingestion:
      # No limit. Past the default of 10,000 traces being received at once, as in a replay, Tempo
      # drops the rest and still reports success.
      max_traces_per_user: 0
    global:
      # Past this, Tempo drops a trace's spans and still reports success. The default is 5 MB.
      max_bytes_per_trace: 50000000

usage_report:
  reporting_enabled: false
