# For `promtool test rules`. It asks which alerts fire, so their wording is free to change.
rule_files: [../../artifacts/chart/monitoring/alerts.yaml]
tests:
- name: all is well
  interval: 1m
  input_series:
  - {series: 'up{job="ascendjob-apiserver", pod="a"}', values: 1+0x60}
  - {series: 'up{job="ascendjob-apiserver", pod="b"}', values: 1+0x60}
  - {series: 'ascendjob_leader{pod="a"}', values: 1+0x60}
  - {series: 'ascendjob_leader{pod="b"}', values: 0+0x60}
  - {series: 'apiserver_request_total{job="ascendjob-apiserver", code="200"}', values: 0+100x60}
  - {series: 'apiserver_request_total{job="ascendjob-apiserver", code="500"}', values: 0+1x60}
  - {series: 'apiserver_request_total{job="apiserver", code="500"}', values: 0+100x60}
  - {series: 'workqueue_queue_duration_seconds_bucket{job="ascendjob-apiserver", name="ascendjob", le="1"}', values: 0+9x60}
  - {series: 'workqueue_queue_duration_seconds_bucket{job="ascendjob-apiserver", name="ascendjob", le="10"}', values: 0+9x60}
  - {series: 'workqueue_queue_duration_seconds_bucket{job="ascendjob-apiserver", name="ascendjob", le="+Inf"}', values: 0+9x60}
  - {series: 'ascendjob_delivery_errors_total{destination="configmap"}', values: 0+0x45 3+0x14}
  - {series: ascendjob_hung_jobs, values: 0+0x57 1+0x2}
  - {series: ascendjob_store_size_bytes, values: 70+0x60}
  - {series: ascendjob_store_quota_bytes, values: 100+0x60}
  - {series: ascendjob_store_used_ratio, values: 0.7+0x60}
  - {series: ascendjob_store_full, values: 0+0x60}
  - {series: ascendjob_snapshots_short_of_space, values: 0+0x60}
  - {series: ascendjob_snapshot_timestamp_seconds, values: 0+0x60}
  - {series: 'ascendjob_certificate_expiry_timestamp_seconds{certificate="api"}', values: 1296000+0x60}
  promql_expr_test:
  - {expr: 'ALERTS{alertstate="firing"}', eval_time: 1h, exp_samples: []}

- name: everything is wrong with a server that still answers
  interval: 1m
  input_series:
  - {series: 'up{job="ascendjob-apiserver", pod="a"}', values: 1+0x60}
  - {series: 'up{job="ascendjob-apiserver", pod="b"}', values: 0+0x60}
  - {series: 'ascendjob_leader{pod="a"}', values: 0+0x60}
  - {series: 'apiserver_request_total{job="ascendjob-apiserver", code="200"}', values: 0+100x60}
  - {series: 'apiserver_request_total{job="ascendjob-apiserver", code="500"}', values: 0+10x60}
  - {series: 'workqueue_queue_duration_seconds_bucket{job="ascendjob-apiserver", name="ascendjob", le="1"}', values: 0+0x60}
  - {series: 'workqueue_queue_duration_seconds_bucket{job="ascendjob-apiserver", name="ascendjob", le="10"}', values: 0+1x60}
  - {series: 'workqueue_queue_duration_seconds_bucket{job="ascendjob-apiserver", name="ascendjob", le="+Inf"}', values: 0+9x60}
  - {series: 'ascendjob_delivery_errors_total{destination="configmap"}', values: 0+1x60}
  - {series: ascendjob_hung_jobs, values: 1+0x60}
  - {series: ascendjob_store_size_bytes, values: 90+0x60}
  - {series: ascendjob_store_quota_bytes, values: 100+0x60}
  - {series: ascendjob_store_full, values: 1+0x60}
  - {series: ascendjob_snapshots_short_of_space, values: 1+0x60}
  - {series: ascendjob_snapshot_timestamp_seconds, values: -86400+0x60}
  - {series: 'ascendjob_certificate_expiry_timestamp_seconds{certificate="api"}', values: 86400+0x60}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 1h
    exp_samples:
    - {labels: '{alertname="AscendJobReplicaDown"}', value: 1}
    - {labels: '{alertname="AscendJobNoController"}', value: 1}
    - {labels: '{alertname="AscendJobRequestsFailing"}', value: 1}
    - {labels: '{alertname="AscendJobControllerBehind"}', value: 1}
    - {labels: '{alertname="AscendJobDeliveryFailing"}', value: 1}
    - {labels: '{alertname="AscendJobHung"}', value: 1}
    - {labels: '{alertname="AscendJobStoreNearlyFull"}', value: 1}
    - {labels: '{alertname="AscendJobStoreFull"}', value: 1}
    - {labels: '{alertname="AscendJobSnapshotsShortOfSpace"}', value: 1}
    - {labels: '{alertname="AscendJobSnapshotOld"}', value: 1}
    - {labels: '{alertname="AscendJobCertificateExpiring"}', value: 1}

- name: a restart is quiet, and a refusal or a missing pod is not
  interval: 1m
  input_series:
  - {series: 'up{job="ascendjob-apiserver", pod="a"}', values: 1 0 0 1 0+0x25 stale}
  promql_expr_test:
  - {expr: 'ALERTS{alertstate="firing"}', eval_time: 2m, exp_samples: []}
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 25m
    exp_samples: [{labels: '{alertname="AscendJobServerDown"}', value: 1}]
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 1h
    exp_samples: [{labels: '{alertname="AscendJobServerDown"}', value: 1}]
