# Alerts for replicas that are scraped under the job "idempotent-orders". docs/monitoring.md says what to do about each.
groups:
  - name: idempotent-orders
    rules:
      - alert: OrdersReplicaDown
        expr: up{job="idempotent-orders"} == 0 or absent(up{job="idempotent-orders"})
        for: 2m
        labels: { severity: critical }
        annotations: { summary: 'A replica cannot be scraped, or there is none.' }

      - alert: OrdersInternalErrors
        expr: sum by (route) (increase(idempotent_orders_request_duration_seconds_count{status="500"}[5m])) > 0
        labels: { severity: critical }
        annotations: { summary: 'A request got 500. The log has the error.' }

      # The window is shorter than "for", so that one burst, as in a failover or a restart, does not fire it.
      - alert: OrdersUnavailable
        expr: sum(rate(idempotent_orders_request_duration_seconds_count{status="503"}[1m])) > 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: 'Requests keep getting 503. The log names the cause, or the tenant.' }

      - alert: OrdersKeyMismatch
        expr: sum by (operation) (increase(idempotent_orders_outcomes_total{outcome="mismatch"}[5m])) > 0
        labels: { severity: warning }
        annotations: { summary: 'A caller reuses keys and is missing orders. The log names it.' }

      - alert: OrdersKeyConflict
        expr: sum by (operation) (increase(idempotent_orders_outcomes_total{outcome="conflict"}[5m])) > 0
        labels: { severity: warning }
        annotations: { summary: 'A stuck transaction holds a key, an order or the table.' }

      - alert: OrdersReplicaFull
        expr: idempotent_orders_open_requests > 800
        for: 1m
        labels: { severity: warning }
        annotations: { summary: 'A replica nears the 1,024 open requests past which a lone tenant gets 503.' }

      - alert: OrdersSlowWrites
        expr: histogram_quantile(0.99, sum by (le) (rate(idempotent_orders_request_duration_seconds_bucket{method="POST"}[2m]))) > 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: 'More than one write in a hundred takes over a second.' }

      - alert: OrdersFeedHeld
        expr: sum(rate(idempotent_orders_held_event_pages_total[1m])) > 0
        for: 2m
        labels: { severity: warning }
        annotations: { summary: 'An open write to the orders table holds the event feed back.' }

      - alert: OrdersLogLinesDropped
        expr: increase(idempotent_orders_dropped_log_lines_total[5m]) > 0
        labels: { severity: warning }
        annotations: { summary: "A replica's standard output is full, or nothing reads it." }
