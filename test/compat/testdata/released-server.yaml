# server.yaml as it was first released. Clusters that have it must be able to apply every later one.
apiVersion: v1
kind: Service
metadata:
  name: ascendjob-apiserver
  namespace: ascendjob-system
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
spec:
  replicas: 1
  serviceName: ascendjob-apiserver
  selector:
    matchLabels: {app.kubernetes.io/name: ascendjob-apiserver}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ascendjob-apiserver}
    spec:
      serviceAccountName: ascendjob-apiserver
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: server
        image: ascendjob.local/ascendjob-apiserver:dev
        args:
        - --data-dir=/data/store
        - --tls-cert-file=/tls/tls.crt
        - --tls-private-key-file=/tls/tls.key
        - --agent-image=ascendjob.local/ranktable-agent:dev
        ports:
        - {name: api, containerPort: 8443}
        - {name: agent, containerPort: 8444}
        readinessProbe:
          httpGet: {scheme: HTTPS, port: api, path: /readyz}
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          requests: {cpu: 200m, memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: data, mountPath: /data}
        - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: ascendjob-apiserver-tls}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 8Gi}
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
  service: {name: ascendjob-apiserver, namespace: ascendjob-system, port: 443}
