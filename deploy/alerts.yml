# Sample Prometheus rules for the operator. Tenants have their own alerts: see docs/alerts.md.
groups:
  - name: tidings
    rules:
      - alert: TidingsCannotReachPostgres
        expr: tidings_postgres_up == 0
        for: 1m
        annotations: { summary: Requests are getting 503. }
      - alert: TidingsCannotReachRedis
        expr: tidings_redis_up == 0
        for: 1m
        annotations: { summary: "Sends are accepted, and nothing goes out." }
      - alert: TidingsHasNoWorker
        expr: tidings_workers == 0 and tidings_redis_up == 1
        for: 1m
        annotations: { summary: Nothing goes out. Start `tidings work`. }
      - alert: TidingsUrgentWorkIsLate
        expr: max by (channel) (tidings_oldest_due_seconds{priority="1"}) > 60
        for: 2m
        annotations: { summary: Priority 1 has waited a minute. The console shows how many tenants wait. }
      - alert: TidingsRequestsFail
        expr: sum(rate(tidings_request_seconds_count{status="5xx"}[5m])) / sum(rate(tidings_request_seconds_count[5m])) > 0.001
        for: 5m
        annotations: { summary: More than one request in a thousand fails. }
      - alert: TidingsIntakeIsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(tidings_request_seconds_bucket{route="/v1/notifications"}[5m]))) > 0.3
        for: 10m
        annotations: { summary: Accepting a send takes over 300 ms at p99. }
      - alert: TidingsOutcomesAreUnknown
        expr: sum by (channel) (rate(tidings_attempt_seconds_count{outcome="unknown"}[10m])) > 0.1
        for: 5m
        annotations: { summary: A provider takes messages and does not answer. }
      - alert: TidingsFallsBehind
        expr: tidings_oldest_unread_receipt_seconds > 300 or tidings_unfolded_deltas > 100000
        for: 5m
        annotations: { summary: Statuses or figures are out of date. }
