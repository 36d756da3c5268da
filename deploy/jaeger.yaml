# Jaeger is an OpenTelemetry Collector too: it stores traces, copies them to Tempo, and passes
# metrics to Prometheus.
service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    # No batching, so a span is stored by the time its export is answered.
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
    # `batch` answers before it forwards. Without it, a full queue for a backend that is not
    # running would fail the host's export, and each retry would store the spans again.
    traces/tempo:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlphttp/tempo]
    metrics:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlphttp/prometheus]
  telemetry:
    metrics: {level: none}

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317"}
      http: {endpoint: "0.0.0.0:4318"}

processors:
  batch:

exporters:
  jaeger_storage_exporter: {trace_storage: memory}
  # Later versions prefer the name `otlp_http`, which the Jaeger that our checks run does not know.
  otlphttp/tempo:
    endpoint: http://tempo:4318
    # Long enough for a backend to start, and short enough to hold little when it never does.
    retry_on_failure: &retry {initial_interval: 1s, max_interval: 5s, max_elapsed_time: 1m}
  otlphttp/prometheus:
    endpoint: http://prometheus:9090/api/v1/otlp
    retry_on_failure: *retry

extensions:
  jaeger_storage:
    backends:
      memory:
        memory: {max_traces: 100000}
  jaeger_query:
    storage: {traces: memory}
    enable_tracing: false
    grpc: {endpoint: "0.0.0.0:16685"}
    http: {endpoint: "0.0.0.0:16686"}
