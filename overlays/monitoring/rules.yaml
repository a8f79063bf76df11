# The rules of alerts.yaml, for the Prometheus Operator.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: recatalog
spec:
  groups:
    - name: recatalog
      rules:
        - alert: RecatalogNoRecentSuccess
          expr: time() - recatalog_last_success_timestamp_seconds > 2 * 86400
          for: 1h
          labels: {severity: critical}
          annotations:
            summary: "No run of {{ $labels.catalog }} has succeeded for two days."
            description: Clusters get no updates from it. Check that the schedule starts runs, and read the last run's summary.
        - alert: RecatalogRunFailing
          expr: recatalog_last_run_failed == 1
          for: 2h
          labels: {severity: warning}
          annotations:
            summary: "The last run of {{ $labels.catalog }} failed."
            description: The published catalog is as it was. The run's summary names each cause and its fix.
        - alert: RecatalogPackagesHeld
          expr: recatalog_held_packages > 0
          for: 1d
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.catalog }} has held back packages for a day."
            description: They get no updates. recatalog report says what they lack.
        - alert: RecatalogRolledBack
          expr: recatalog_rolled_back == 1
          for: 1d
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.catalog }} has been rolled back for a day."
            description: Runs publish nothing until the config changes, or one is given --resume.
        - alert: RecatalogMorePackagesIncomplete
          expr: recatalog_packages{verdict="incomplete"} > recatalog_packages{verdict="incomplete"} offset 1d
          labels: {severity: info}
          annotations:
            summary: "More packages of {{ $labels.catalog }} name something that is not mirrored than a day ago."
            description: recatalog diff shows which, and recatalog report gives the config to add.
        - alert: RecatalogMetricsIncomplete
          expr: recatalog_metrics_read_errors > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: recatalog serve cannot read all that its metrics come from.
            description: Other alerts may be missing. Its log names the cause.
        - alert: RecatalogMetricsAbsent
          expr: absent(recatalog_last_success_timestamp_seconds)
          for: 1h
          labels: {severity: critical}
          annotations:
            summary: Prometheus has no metrics of recatalog.
            description: No other alert can fire. Check that recatalog serve is scraped, or that a run writes its --metrics-file.
