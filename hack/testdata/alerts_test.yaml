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
  # Two jobs that keep crashing say little about their node.
  - {series: 'ascendjob_node_failed_jobs{node="n1"}', values: 2+0x60}
  - {series: 'ascendjob_node_first_failures_total{node="n1"}', values: 0+1x60}
  - {series: 'ascendjob_finished_job_npus{job_namespace="a", queue="q"}', values: 0+0x40 24+0x19}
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
  - {series: 'ascendjob_node_failed_jobs{node="n1"}', values: 3+0x60}
  - {series: 'ascendjob_finished_job_npus{job_namespace="a", queue="q"}', values: 24+0x60}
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
    - {labels: '{alertname="AscendJobNodeKeepsFailing"}', value: 1}
    - {labels: '{alertname="AscendJobIdleNPUs"}', value: 1}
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

- name: a hang alerts after five minutes, once for all replicas, until it ends
  interval: 1m
  input_series:
  - {series: 'ascendjob_hung_jobs{pod="a"}', values: 0+0x9 2+0x9 0+0x9}
  - {series: 'ascendjob_hung_jobs{pod="b"}', values: 0+0x9 2+0x9 0+0x9}
  promql_expr_test:
  - {expr: &hung 'count(ALERTS{alertstate="firing", alertname="AscendJobHung"})', eval_time: 14m, exp_samples: []}
  - {expr: *hung, eval_time: 15m, exp_samples: [{value: 1}]}
  - {expr: *hung, eval_time: 20m, exp_samples: []}

- name: a node that stands out alerts by name, also across a failover, until its failures have expired
  interval: 1m
  input_series:
  - {series: 'ascendjob_node_failed_jobs{pod="a", node="bad"}', values: 2+0x4 4+0x14 stale}
  - {series: 'ascendjob_node_failed_jobs{pod="b", node="bad"}', values: _x22 4+0x7 2+0x10}
  - {series: 'ascendjob_node_failed_jobs{pod="a", node="other"}', values: 1+0x19 stale}
  - {series: 'ascendjob_node_failed_jobs{pod="b", node="other"}', values: _x22 1+0x18}
  promql_expr_test:
  - expr: &nodes count by (node) (ALERTS{alertstate="firing", alertname="AscendJobNodeKeepsFailing"})
    eval_time: 14m
    exp_samples: []
  - {expr: *nodes, eval_time: 15m, exp_samples: &bad [{labels: '{node="bad"}', value: 1}]}
  - {expr: *nodes, eval_time: 21m, exp_samples: *bad}
  - {expr: *nodes, eval_time: 23m, exp_samples: *bad}
  - {expr: *nodes, eval_time: 36m, exp_samples: []}

- name: a bug that fails jobs on every node blames none of them
  interval: 1m
  input_series:
  - {series: 'ascendjob_node_failed_jobs{node="n1"}', values: 8+0x30}
  - {series: 'ascendjob_node_failed_jobs{node="n2"}', values: 5+0x30}
  - {series: 'ascendjob_node_failed_jobs{node="n3"}', values: 3+0x30}
  - {series: 'ascendjob_node_failed_jobs{node="rebooted"}', values: 0+0x30}
  promql_expr_test:
  - {expr: *nodes, eval_time: 30m, exp_samples: []}

- name: held NPUs alert after half an hour for each namespace, and a failover does not restart that time
  interval: 1m
  input_series:
  - {series: 'ascendjob_finished_job_npus{pod="a", job_namespace="held", queue="q"}', values: 24+0x19 stale}
  - {series: 'ascendjob_finished_job_npus{pod="b", job_namespace="held", queue="q"}', values: _x22 24+0x17 0+0x10}
  - {series: 'ascendjob_finished_job_npus{pod="b", job_namespace="held", queue="r"}', values: _x22 8+0x17 0+0x10}
  - {series: 'ascendjob_finished_job_npus{pod="a", job_namespace="cleaned", queue="q"}', values: 8 8 0+0x17 stale}
  promql_expr_test:
  - expr: &idle count by (job_namespace) (ALERTS{alertstate="firing", alertname="AscendJobIdleNPUs"})
    eval_time: 29m
    exp_samples: []
  - {expr: *idle, eval_time: 30m, exp_samples: [{labels: '{job_namespace="held"}', value: 1}]}
  - {expr: *idle, eval_time: 46m, exp_samples: []}
