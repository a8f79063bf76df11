rule_files: [../../../overlays/monitoring/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: runs that succeed raise nothing
    interval: 5m
    input_series:
      - {series: 'recatalog_last_success_timestamp_seconds{catalog="c"}', values: 0+300x900}
      - {series: 'recatalog_last_run_failed{catalog="c"}', values: 0+0x890 1+0x10}
      - {series: 'recatalog_held_packages{catalog="c"}', values: 0+0x900}
      - {series: 'recatalog_rolled_back{catalog="c"}', values: 0+0x900}
      - {series: 'recatalog_packages{catalog="c",verdict="incomplete"}', values: 2+0x900}
      - {series: recatalog_metrics_read_errors, values: 0+0x900}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 75h, exp_samples: []}
  - name: all that can go wrong
    interval: 5m
    input_series:
      - {series: 'recatalog_last_success_timestamp_seconds{catalog="c"}', values: 0+0x900}
      - {series: 'recatalog_last_run_failed{catalog="c"}', values: 1+0x900}
      - {series: 'recatalog_held_packages{catalog="c"}', values: 1+0x900}
      - {series: 'recatalog_rolled_back{catalog="c"}', values: 1+0x900}
      - {series: 'recatalog_packages{catalog="c",verdict="incomplete"}', values: 0+0x800 1+0x100}
      - {series: recatalog_metrics_read_errors, values: 1+0x900}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 75h
        exp_samples:
          - {labels: '{alertname="RecatalogNoRecentSuccess"}', value: 1}
          - {labels: '{alertname="RecatalogRunFailing"}', value: 1}
          - {labels: '{alertname="RecatalogPackagesHeld"}', value: 1}
          - {labels: '{alertname="RecatalogRolledBack"}', value: 1}
          - {labels: '{alertname="RecatalogMorePackagesIncomplete"}', value: 1}
          - {labels: '{alertname="RecatalogMetricsIncomplete"}', value: 1}
  - name: no metrics at all
    interval: 5m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="RecatalogMetricsAbsent"}', value: 1}
