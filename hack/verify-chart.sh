#!/usr/bin/env bash
# Checks the chart without a cluster: its plain manifests, options, schema and alert rules.
set -euo pipefail
cd "$(dirname "$0")/.."
chart=artifacts/chart
helm=$(hack/helm.sh)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
fail() { echo "$*" >&2 && exit 1; }

hack/update-manifests.sh "$scratch"
for directory in deploy clusterstore kueue; do
  diff -ru artifacts/$directory "$scratch/$directory" || fail "artifacts/$directory is stale: run make generate"
done

renders() { # text argument...
  "$helm" lint --strict --quiet $chart "${@:2}"
  "$helm" template ascendjob $chart --namespace ns "${@:2}" >"$scratch/rendered"
  grep -qF -- "$1" "$scratch/rendered" || fail "With ${*:2}, the chart lacks: $1"
}
renders 'kind: StatefulSet'
renders 'kind: Deployment' --values hack/testdata/everything.yaml
renders 'runAsUser: 1000000' --values hack/testdata/everything.yaml
renders '--agent-image=registry.example.com:5000/npu/ranktable-agent:1.2' --values hack/testdata/everything.yaml
renders 'storageClassName: ""' --set-string embeddedEtcd.storageClassName=
renders 'path: "/user/mindx-dl/ranktable"' --set sharedStorage.enabled=true
renders 'runAsNonRoot: false' --set runAsUser=0
renders 'nodeAffinity: {}' --set-json 'affinity={"nodeAffinity": {}}'
renders 'selfSigned: {}' --set certificate.source=cert-manager
renders 'name: corporate' --set certificate.source=cert-manager,certificate.issuerRef.name=corporate
renders 'caBundle: LS0t' --set 'certificate.source=secret,certificate.caBundle=-----BEGIN CERTIFICATE-----'
renders 'serverName: ascendjob-apiserver.ns.svc' --set monitoring.serviceMonitor.enabled=true
renders '{{ $labels.pod }}' --set monitoring.alerts.enabled=true

cluster=(--set storage=cluster)
claim=(--set embeddedEtcd.claimName=mine)
host_path=(--set embeddedEtcd.hostPath=/var/lib/ascendjob,embeddedEtcd.nodeName=node-1)
monitor=(--set monitoring.serviceMonitor.enabled=true)
token=monitoring.serviceMonitor.tokenSecret
renders '{name: ASCENDJOB_STORAGE, value: cluster}' "${cluster[@]}"
renders 'kind: Deployment' "${cluster[@]}" --set migration=true
renders 'replicas: 3' "${cluster[@]}" --set clusterStorage.replicas=3
renders 'kind: PodDisruptionBudget' "${cluster[@]}" --kube-version 1.17.0
renders 'mountPath: /snapshots' "${cluster[@]}" --set snapshots.claimName=snapshots
renders 'claimName: "mine"' "${claim[@]}"
renders 'path: "/var/lib/ascendjob"' "${host_path[@]}"
renders 'dnsPolicy: ClusterFirstWithHostNet' --set hostNetwork=true
renders 'maxSurge: 0' "${cluster[@]}" --set hostNetwork=true
renders 'containerPort: 9443, hostPort: 9443}' --set hostNetwork=true,ports.api=9443
renders '--secure-port=9443' --set ports.api=9443
renders '--agent-port=9444' --set ports.agent=9444
renders 'port: 9444, targetPort: agent' --set ports.agent=9444
renders 'bearerTokenFile' "${monitor[@]}"
renders 'key: "bearer"' "${monitor[@]}" --set $token.name=mine,$token.key=bearer
renders 'type: kubernetes.io/service-account-token' "${monitor[@]}" --set $token.create=true

# With --reuse-values, Helm replaces the chart's defaults with those of the installed release.
cp -r $chart "$scratch/reused"
git show 1078f51:$chart/values.yaml >"$scratch/reused/values.yaml"
chart=$scratch/reused renders 'volumeClaimTemplates' "${monitor[@]}"
chart=$scratch/reused renders 'replicas: 2' "${cluster[@]}"
chart=$scratch/reused renders 'kind: PersistentVolume' "${host_path[@]}"
chart=$scratch/reused renders 'hostPort: 8444' --set hostNetwork=true
chart=$scratch/reused renders 'key: "token"' "${monitor[@]}" --set $token.create=true
chart=$scratch/reused renders 'pods/log'
chart=$scratch/reused renders '--keep-evidence=false' --set evidence.enabled=false

omits() { # text argument...
  "$helm" template ascendjob $chart "${@:2}" >"$scratch/rendered"
  ! grep -qF -- "$1" "$scratch/rendered" || fail "With ${*:2}, the chart has: $1"
}
omits 'kind: APIService' --set migration=true
omits 'kind: FlowSchema' --set flowControl.enabled=false --kube-version 1.34.0
omits 'kind: PodDisruptionBudget' --kube-version 1.26.0
omits 'pods/log' --set evidence.enabled=false
chart=$scratch/reused omits '--keep-evidence'
omits 'store.mindxdl.gitee.com'
omits 'volume' "${cluster[@]}" "${claim[@]}"
omits 'kind: PersistentVolume' "${cluster[@]}" "${host_path[@]}"
omits 'topologySpreadConstraints' "${cluster[@]}" --kube-version 1.26.0
omits 'volumeClaimTemplates' "${claim[@]}"
omits 'hostPath:' "${host_path[@]}"
omits 'bearerTokenFile' "${monitor[@]}" --set $token.name=mine
omits 'kind: Secret' "${monitor[@]}" --set $token.name=mine

refuses() { # text argument...
  ! "$helm" template ascendjob $chart "${@:2}" &>"$scratch/rendered" && grep -qF -- "$1" "$scratch/rendered" ||
    fail "With ${*:2}, the chart does not fail with: $1"
}
refuses 'storage=cluster cannot be used with externalEtcd.servers' "${cluster[@]}" --values hack/testdata/everything.yaml
refuses 'ports.api and ports.agent must differ' --set ports.api=8444

invalid=(
  replicas=2
  image.registry=https://example.com
  image.pullPolicy=Sometimes
  migration=yes
  storage=etcd
  clusterStorage.replicas=0
  embeddedEtcd.hostPath=/data
  embeddedEtcd.nodeName=node-1
  embeddedEtcd.hostPath=data,embeddedEtcd.nodeName=node-1
  embeddedEtcd.hostPath=/data,embeddedEtcd.nodeName=node-1,embeddedEtcd.claimName=mine
  hostNetwork=yes
  ports.api=443
  "$token.create=true,$token.key=bearer"
  embeddedEtcd.size=8
  'externalEtcd.servers={https://etcd:2379}'
  'externalEtcd.tlsSecret=etcd'
  'externalEtcd.tlsSecret=etcd,externalEtcd.servers={http://etcd:2379}'
  externalEtcd.replicas=0
  snapshots.interval=1d
  snapshots.kept=0
  certificate.source=secret
  certificate.caBundle=x
  certificate.issuerRef.name=corporate
  sharedStorage.hostPath=tables
  logFormat=xml
  'extraArgs={verbose}'
  'monitoring.scrapers[0].name=prometheus'
)
for setting in "${invalid[@]}"; do
  ! "$helm" template ascendjob $chart --set "$setting" &>"$scratch/rendered" &&
    grep -q 'specifications of the schema' "$scratch/rendered" ||
    fail "The schema accepts the invalid setting $setting"
done

# conda-forge's Prometheus lacks promtool. Debian's is only unpacked, since installing it starts a server.
unpack_promtool() {
  local package
  for package in promtool prometheus; do
    (cd "$scratch" && apt-get download -qq $package && dpkg-deb --extract ${package}_*.deb "$1") &>/dev/null && return
  done
}
directory=$PWD/.tools/promtool
promtool=$(command -v promtool || echo "$directory/usr/bin/promtool")
if [[ -x $promtool ]] || { mkdir -p "$directory" && unpack_promtool "$directory"; }; then
  "$promtool" check rules $chart/monitoring/alerts.yaml
  "$promtool" test rules hack/testdata/alerts_test.yaml
else
  echo "NOT RUN: the check of the alert rules, which needs promtool on PATH, or apt-get with its lists updated"
fi
