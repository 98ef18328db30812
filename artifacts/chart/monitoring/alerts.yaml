# For a scrape job named ascendjob-apiserver, as the chart's ServiceMonitor makes.
groups:
- name: ascendjob-apiserver
  rules:
  - alert: AscendJobServerDown
    # A server that refuses its store fails the scrape too.
    expr: absent(up{job="ascendjob-apiserver"} == 1)
    for: 3m
    labels: {severity: critical}
    annotations:
      summary: No replica of ascendjob-apiserver serves.
      description: Running pods go on, but no job starts or restarts, and no namespace finishes deleting. The server's log says why.
  - alert: AscendJobReplicaDown
    expr: up{job="ascendjob-apiserver"} == 0 and on (job) up{job="ascendjob-apiserver"} == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A replica of ascendjob-apiserver does not serve.
      description: The log of {{ $labels.pod }} says why.
  - alert: AscendJobNoController
    expr: max(ascendjob_leader) == 0
    for: 3m
    labels: {severity: critical}
    annotations:
      summary: No replica of ascendjob-apiserver runs the controller.
      description: Jobs are stored, but get no pods. Finish the migration if one is under way, or look at the flag --enable-controller and the Lease ascendjob-apiserver.
  - alert: AscendJobInternalError
    expr: sum(increase(ascendjob_panics_total[15m])) > 0
    labels: {severity: warning}
    annotations:
      summary: A job or its rank table triggers a bug in ascendjob-apiserver.
      description: Other jobs are not affected. The server's log has the stack, after "Observed a panic".
  - alert: AscendJobRequestsFailing
    expr: |
      sum(rate(apiserver_request_total{job="ascendjob-apiserver", code=~"5.."}[5m]))
        / sum(rate(apiserver_request_total{job="ascendjob-apiserver"}[5m])) > 0.05
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Over 5% of requests to ascendjob-apiserver fail.
      description: Look at its log, its etcd, and the cluster's admission webhooks.
  - alert: AscendJobControllerBehind
    expr: |
      histogram_quantile(0.9, sum by (name, le) (rate(workqueue_queue_duration_seconds_bucket{job="ascendjob-apiserver"}[5m]))) > 5
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Work waits too long in ascendjob-apiserver.
      description: The queue {{ $labels.name }} is behind. The server may lack CPU, or kube-apiserver may be slow to take its pods.
  - alert: AscendJobDeliveryFailing
    expr: sum by (destination) (rate(ascendjob_delivery_errors_total[10m])) > 0
    for: 20m
    labels: {severity: warning}
    annotations:
      summary: Rank tables are not reaching their pods.
      description: Delivery by {{ $labels.destination }} keeps failing. The workloads' events and the server's log say why.
  - alert: AscendJobStoreNearlyFull
    expr: max(ascendjob_store_size_bytes / (ascendjob_store_quota_bytes > 0)) > 0.8 or max(ascendjob_store_used_ratio) > 0.8
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The store of AscendJobs is over 80% full.
      description: A full one takes no new jobs. Delete finished jobs, and give new ones ttlSecondsAfterFinished.
  - alert: AscendJobStoreFull
    expr: max(ascendjob_store_full) == 1
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: The store of AscendJobs is full.
      description: New jobs are refused, and failed pods may not be replaced. Run kubectl acjob doctor, and delete jobs.
  - alert: AscendJobSnapshotsShortOfSpace
    expr: max(ascendjob_snapshots_short_of_space) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Snapshots of AscendJobs are removed early, or are not taken.
      description: Their volume is short of space. Enlarge it, or keep fewer snapshots.
  - alert: AscendJobSnapshotOld
    expr: time() - max(ascendjob_snapshot_timestamp_seconds) > 6 * 3600
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The newest snapshot of AscendJobs is over six hours behind.
      description: The volume may be full or closed to the server. Its log says why.
  - alert: AscendJobCertificateExpiring
    expr: min by (certificate) (ascendjob_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A certificate of ascendjob-apiserver ends within a week.
      description: The certificate {{ $labels.certificate }} has not been renewed.
