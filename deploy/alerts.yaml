groups:
  - name: phasetrace
    interval: 10s
    rules:
      - alert: WorkIsStuck
        # Runs are left out, since a healthy one can last for hours.
        expr: |
          max by (service_name, phasetrace_span_kind, gen_ai_tool_name, phasetrace_phase_name, gen_ai_request_model) (
            phasetrace_spans_open_age_seconds{phasetrace_span_kind!="run"}
          ) > 300
        annotations:
          summary: It has been open for {{ $value | humanizeDuration }}. `phasetrace runs` names the run.
