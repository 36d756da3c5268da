# Nothing is scraped: Jaeger pushes the hosts' metrics by OTLP.
otlp:
  # `job` also holds the service's namespace, so it need not equal the name that Tempo knows.
  promote_resource_attributes: [service.name]

rule_files: [alerts.yaml]

storage:
  tsdb:
    # Jaeger sends in parallel and retries, so one export can overtake another.
    out_of_order_time_window: 30m
