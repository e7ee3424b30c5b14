# For "promtool test rules". Each alert is checked once while it must be quiet, and once when it must fire.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 30s

tests:
  - name: a replica that stays down, but not one that restarts
    interval: 30s
    input_series:
      - series: up{job="idempotent-orders", instance="a"}
        values: 1x3 0x20
      - series: up{job="idempotent-orders", instance="b"}
        values: 1x9 0 0 1x10
    alert_rule_test:
      - { alertname: OrdersReplicaDown, eval_time: 3m, exp_alerts: [] }
      - alertname: OrdersReplicaDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: idempotent-orders, instance: a, severity: critical }
            exp_annotations: { summary: 'A replica cannot be scraped, or there is none.' }

  - name: no replica at all
    interval: 30s
    input_series:
      - series: up{job="another"}
        values: 1x20
    alert_rule_test:
      - { alertname: OrdersReplicaDown, eval_time: 1m, exp_alerts: [] }
      - alertname: OrdersReplicaDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { job: idempotent-orders, severity: critical }
            exp_annotations: { summary: 'A replica cannot be scraped, or there is none.' }

  - name: a single 500
    interval: 30s
    input_series:
      - series: idempotent_orders_request_duration_seconds_count{route="/orders", status="500"}
        values: 0x4 1x20
      - series: idempotent_orders_request_duration_seconds_count{route="/events", status="200"}
        values: 0+9x20
    alert_rule_test:
      - { alertname: OrdersInternalErrors, eval_time: 2m, exp_alerts: [] }
      - alertname: OrdersInternalErrors
        eval_time: 3m
        exp_alerts:
          - exp_labels: { route: /orders, severity: critical }
            exp_annotations: { summary: 'A request got 500. The log has the error.' }

  - name: 503s that last, but not one burst
    interval: 30s
    input_series:
      - series: idempotent_orders_request_duration_seconds_count{route="/orders", status="503"}
        values: 0 0 500x10 500+1x20
    alert_rule_test:
      - { alertname: OrdersUnavailable, eval_time: 3m, exp_alerts: [] }
      - alertname: OrdersUnavailable
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: 'Requests keep getting 503. The log names the cause, or the tenant.' }

  - name: a mismatch, but not a replay
    interval: 30s
    input_series:
      - series: idempotent_orders_outcomes_total{operation="createOrder", outcome="mismatch"}
        values: 0x4 1x20
      - series: idempotent_orders_outcomes_total{operation="createOrder", outcome="replayed"}
        values: 0+9x20
    alert_rule_test:
      - { alertname: OrdersKeyMismatch, eval_time: 2m, exp_alerts: [] }
      - alertname: OrdersKeyMismatch
        eval_time: 3m
        exp_alerts:
          - exp_labels: { operation: createOrder, severity: warning }
            exp_annotations: { summary: 'A caller reuses keys and is missing orders. The log names it.' }

  - name: a conflict
    interval: 30s
    input_series:
      - series: idempotent_orders_outcomes_total{operation="cancelOrder", outcome="conflict"}
        values: 0x4 1x20
      - series: idempotent_orders_outcomes_total{operation="cancelOrder", outcome="created"}
        values: 0+9x20
    alert_rule_test:
      - { alertname: OrdersKeyConflict, eval_time: 2m, exp_alerts: [] }
      - alertname: OrdersKeyConflict
        eval_time: 3m
        exp_alerts:
          - exp_labels: { operation: cancelOrder, severity: warning }
            exp_annotations: { summary: 'A stuck transaction holds a key, an order or the table.' }

  - name: a replica that stays nearly full
    interval: 30s
    input_series:
      - series: idempotent_orders_open_requests{instance="a"}
        values: 500x3 900x20
    alert_rule_test:
      - { alertname: OrdersReplicaFull, eval_time: 2m, exp_alerts: [] }
      - alertname: OrdersReplicaFull
        eval_time: 4m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: 'A replica nears the 1,024 open requests past which a lone tenant gets 503.' }

  - name: writes that turn slow, but not a few slow ones
    interval: 30s
    input_series:
      - series: idempotent_orders_request_duration_seconds_bucket{method="POST", le="1"}
        values: 0+995x20 20800+900x20
      - series: idempotent_orders_request_duration_seconds_bucket{method="POST", le="5"}
        values: 0+1000x41
      - series: idempotent_orders_request_duration_seconds_bucket{method="POST", le="+Inf"}
        values: 0+1000x41
    alert_rule_test:
      - { alertname: OrdersSlowWrites, eval_time: 10m, exp_alerts: [] }
      - alertname: OrdersSlowWrites
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: 'More than one write in a hundred takes over a second.' }

  - name: a feed that stays held, but not one held page
    interval: 30s
    input_series:
      - series: idempotent_orders_held_event_pages_total
        values: 0 0 1x10 1+9x20
    alert_rule_test:
      - { alertname: OrdersFeedHeld, eval_time: 3m, exp_alerts: [] }
      - alertname: OrdersFeedHeld
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: 'An open write to the orders table holds the event feed back.' }

  - name: a dropped log line
    interval: 30s
    input_series:
      - series: idempotent_orders_dropped_log_lines_total{instance="a"}
        values: 0x4 1x20
    alert_rule_test:
      - { alertname: OrdersLogLinesDropped, eval_time: 2m, exp_alerts: [] }
      - alertname: OrdersLogLinesDropped
        eval_time: 3m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: "A replica's standard output is full, or nothing reads it." }
