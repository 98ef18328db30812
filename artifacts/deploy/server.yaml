# Rendered from artifacts/chart by `make generate`. For Kubernetes 1.19 and later.
# Apply rbac.yaml first. To uninstall and keep the data, run
# `kubectl delete clusterrole ascendjob-apiserver:uninstall`, and then delete what is in this file.
---
apiVersion: v1
kind: Service
metadata:
  name: ascendjob-apiserver
  namespace: ascendjob-system
  labels: {app.kubernetes.io/name: ascendjob-apiserver}
spec:
  selector: {app.kubernetes.io/name: ascendjob-apiserver}
  ports:
  - {name: api, port: 443, targetPort: api}
  - {name: agent, port: 8444, targetPort: agent}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ascendjob-apiserver
  namespace: ascendjob-system
  labels: {app.kubernetes.io/name: ascendjob-apiserver}
spec:
  replicas: 1
  serviceName: ascendjob-apiserver
  # The PersistentVolumeClaim is not deleted with the StatefulSet, so an uninstall keeps the jobs.
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests:
          storage: 8Gi
  selector:
    matchLabels: {app.kubernetes.io/name: ascendjob-apiserver}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ascendjob-apiserver}
    spec:
      serviceAccountName: ascendjob-apiserver
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: server
        image: ascendjob.local/ascendjob-apiserver:dev
        imagePullPolicy: IfNotPresent
        args:
        - --agent-image=ascendjob.local/ranktable-agent:dev
        - --logging-format=text
        - --manage-certificates
        - --snapshot-interval=1h
        - --snapshots-kept=24
        # These are variables instead of flags, so that backup and restore find the store when run with `kubectl exec`.
        env:
        - name: ASCENDJOB_NAMESPACE
          value: "ascendjob-system"
        - {name: ASCENDJOB_DATA_DIR, value: /data/store}
        ports:
        - {name: api, containerPort: 8443}
        - {name: agent, containerPort: 8444}
        # A server whose store is full must stay in its Service, so that jobs can be deleted.
        readinessProbe:
          httpGet: {scheme: HTTPS, port: api, path: "/readyz?exclude=store-not-full"}
          periodSeconds: 2
          timeoutSeconds: 5
        # The probe excludes etcd, because a restart would not repair it.
        # The high failureThreshold allows a slow start, because Kubernetes 1.17 has no startupProbe.
        livenessProbe:
          httpGet: {scheme: HTTPS, port: api, path: "/livez?exclude=etcd"}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 18
        resources:
          requests:
            cpu: 200m
            memory: 256Mi
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: data, mountPath: /data}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.mindxdl.gitee.com
spec:
  group: mindxdl.gitee.com
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  service:
    name: ascendjob-apiserver
    namespace: ascendjob-system
    port: 443
