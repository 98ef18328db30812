# These rules expect a scrape job named ascendjob-apiserver. The chart's ServiceMonitor uses that name.
groups:
- name: ascendjob-apiserver
  rules:
  - alert: AscendJobServerDown
    # The scrape also fails while the store guard rejects the store.
    expr: absent(up{job="ascendjob-apiserver"} == 1)
    for: 3m
    labels: {severity: critical}
    annotations:
      summary: All replicas of ascendjob-apiserver are down.
      description: Pods keep running, but no job starts or restarts, and no namespace finishes deleting. Read the server's log, and see docs/guides/on-call.md.
  - alert: AscendJobReplicaDown
    expr: up{job="ascendjob-apiserver"} == 0 and on (job) up{job="ascendjob-apiserver"} == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A replica of ascendjob-apiserver is down.
      description: Read the log of {{ $labels.pod }}.
  - alert: AscendJobNoController
    expr: max(ascendjob_leader) == 0
    for: 3m
    labels: {severity: critical}
    annotations:
      summary: No replica of ascendjob-apiserver runs the controller.
      description: Jobs are stored, but get no pods. If a migration is in progress, finish it. Otherwise check the flag --enable-controller and the Lease ascendjob-apiserver.
  - alert: AscendJobInternalError
    expr: sum(increase(ascendjob_panics_total[15m])) > 0
    labels: {severity: warning}
    annotations:
      summary: A job or its rank table triggers a bug in ascendjob-apiserver.
      description: Other jobs are not affected. The server's log has the stack trace, after "Observed a panic".
  - alert: AscendJobRequestsFailing
    expr: |
      sum(rate(apiserver_request_total{job="ascendjob-apiserver", code=~"5.."}[5m]))
        / sum(rate(apiserver_request_total{job="ascendjob-apiserver"}[5m])) > 0.05
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Over 5% of requests to ascendjob-apiserver fail.
      description: Check the server's log, its etcd, and the cluster's admission webhooks.
  - alert: AscendJobControllerBehind
    expr: |
      histogram_quantile(0.9, sum by (name, le) (rate(workqueue_queue_duration_seconds_bucket{job="ascendjob-apiserver"}[5m]))) > 5
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A work queue of ascendjob-apiserver is slow.
      description: The queue {{ $labels.name }} is behind. The server may lack CPU, or kube-apiserver may be slow to create pods.
  - alert: AscendJobDeliveryFailing
    expr: sum by (destination) (rate(ascendjob_delivery_errors_total[10m])) > 0
    for: 20m
    labels: {severity: warning}
    annotations:
      summary: Rank tables are not reaching their pods.
      description: Delivery to the destination {{ $labels.destination }} keeps failing. Read the workloads' events and the server's log.
  - alert: AscendJobHung
    expr: max(ascendjob_hung_jobs) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: An AscendJob holds chips, but makes no progress.
      description: Find it with kubectl get acjob --all-namespaces, and run kubectl acjob why for it. See docs/guides/on-call.md.
  # Only the leader has the series of the next rules. The range keeps an alert firing while another replica takes over.
  - record: node:ascendjob_node_failed_jobs:max5m
    expr: max by (node) (max_over_time(ascendjob_node_failed_jobs[5m])) > 0
  - alert: AscendJobNodeKeepsFailing
    # A bug that many jobs share fails wherever they run. So the node must also have over twice the average of the
    # other nodes with failures.
    expr: |
      node:ascendjob_node_failed_jobs:max5m >= 3
        and node:ascendjob_node_failed_jobs:max5m > 2
          * (scalar(sum(node:ascendjob_node_failed_jobs:max5m)) - node:ascendjob_node_failed_jobs:max5m)
          / scalar(clamp_min(count(node:ascendjob_node_failed_jobs:max5m) - 1, 1))
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The failures of several AscendJobs began on one node.
      description: The failures of {{ $value }} different jobs began on {{ $labels.node }} in the last 24 hours. Run kubectl acjob nodes. See docs/guides/on-call.md.
  - alert: AscendJobIdleNPUs
    expr: sum by (job_namespace) (max by (job_namespace, queue) (max_over_time(ascendjob_finished_job_npus[5m]))) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Finished AscendJobs still hold NPUs.
      description: Finished jobs in the namespace {{ $labels.job_namespace }} hold {{ $value }} NPUs. Find them with kubectl acjob nodes. See docs/guides/on-call.md.
  - alert: AscendJobStoreNearlyFull
    expr: max(ascendjob_store_size_bytes / (ascendjob_store_quota_bytes > 0)) > 0.8 or max(ascendjob_store_used_ratio) > 0.8
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The store of AscendJobs is over 80% full.
      description: When the store is full, new jobs are rejected. Delete finished jobs, and set ttlSecondsAfterFinished on new jobs.
  - alert: AscendJobStoreFull
    expr: max(ascendjob_store_full) == 1
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: The store of AscendJobs is full.
      description: New jobs are rejected, and failed pods may not be replaced. Run kubectl acjob doctor, and delete jobs.
  - alert: AscendJobSnapshotsShortOfSpace
    expr: max(ascendjob_snapshots_short_of_space) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Snapshots of AscendJobs are removed early, or are not taken.
      description: The snapshots' volume is short of space. Enlarge it, or keep fewer snapshots.
  - alert: AscendJobSnapshotOld
    expr: time() - max(ascendjob_snapshot_timestamp_seconds) > 6 * 3600
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The newest snapshot of AscendJobs is over six hours behind.
      description: The volume may be full, or the server may be unable to write to it. Read the server's log.
  - alert: AscendJobCertificateExpiring
    expr: min by (certificate) (ascendjob_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A certificate of ascendjob-apiserver expires within a week.
      description: The certificate {{ $labels.certificate }} has not been renewed.
