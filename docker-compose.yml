# A stack for one machine; docs/stack.md describes it.
#
#   docker compose up           all four; the dashboard is at http://localhost:3000
#   docker compose up jaeger    Jaeger alone, at http://localhost:16686
#
# Nothing here asks for a password before it shows data, so every port binds to 127.0.0.1.
name: phasetrace

services:
  # The one OTLP endpoint. It has no `depends_on`, so that it can start alone.
  jaeger:
    image: jaegertracing/jaeger:2.20.0
    command: [--config=/etc/jaeger/config.yaml]
    environment:
      OTEL_TRACES_SAMPLER: always_off # or Jaeger traces itself
    volumes:
      - ./deploy/jaeger.yaml:/etc/jaeger/config.yaml:ro
    ports:
      - 127.0.0.1:4317:4317 # OTLP over gRPC
      - 127.0.0.1:4318:4318 # OTLP over HTTP
      - 127.0.0.1:16686:16686

  tempo:
    image: grafana/tempo:3.0.3
    command: [-target=all, -config.file=/etc/tempo.yaml]
    volumes:
      - ./deploy/tempo.yaml:/etc/tempo.yaml:ro
      - tempo:/var/tempo
    ports:
      - 127.0.0.1:3200:3200

  prometheus:
    image: prom/prometheus:v3.14.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.enable-otlp-receiver
      # Stores a zero at each process's start. Without it, a restart under the same instance id
      # can go unseen, and `rate` sees nothing of a process that exports once.
      - --enable-feature=created-timestamp-zero-ingestion
    volumes:
      - ./deploy/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090

  grafana:
    image: grafana/grafana:13.1.3
    depends_on: [jaeger, tempo, prometheus]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/phasetrace.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    volumes:
      - ./deploy/grafana/datasources.yaml:/etc/grafana/provisioning/datasources/phasetrace.yaml:ro
      - ./deploy/grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/phasetrace.yaml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/phasetrace.json:ro
    ports:
      - 127.0.0.1:3000:3000

volumes:
  tempo:
  prometheus:
