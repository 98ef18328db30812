#!/usr/bin/env bash
# Prepares new Linux namespaces for a kubelet, and runs a command in them. Only e2e.sh calls this.
set -euo pipefail
[[ $$ == 1 ]] || { echo "e2e-host.sh must be the first process of new namespaces: run make e2e" >&2 && exit 2; }

hostname node
mount -t tmpfs tmpfs /run
# The kubelet and the CNI plugins write to fixed paths, which are redirected to the run's directory.
# The overlay holds their mount points, so that nothing changes in the host's /var/lib.
mkdir -p "$E2E_DIR"/{log,kubelet,cni} /run/overlay/{upper,work}
mount -t overlay overlay -o lowerdir=/var/lib,upperdir=/run/overlay/upper,workdir=/run/overlay/work /var/lib
mkdir -p /var/lib/{kubelet,cni}
mount --bind "$E2E_DIR/log" /var/log
mount --bind "$E2E_DIR/kubelet" /var/lib/kubelet
mount --bind "$E2E_DIR/cni" /var/lib/cni

# The offline guide's registry is on this network's loopback.
echo '127.0.0.1 localhost registry.example.com' >/run/hosts
mount --bind /run/hosts /etc/hosts
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY

# When it is mounted again, each cgroup hierarchy has the caller's own cgroup as its root.
if [[ $(stat -fc %T /sys/fs/cgroup) == cgroup2fs ]]; then
  umount /sys/fs/cgroup
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
else
  hierarchies=$(awk '$3 == "cgroup" { print $2, $4 }' /proc/self/mounts)
  umount -R /sys/fs/cgroup
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r directory options; do
    mkdir -p "$directory"
    mount -t cgroup -o "$(tr , '\n' <<<"$options" | grep -v ^release_agent | paste -sd,)" cgroup "$directory"
  done <<<"$hierarchies"
fi

# The kubelet would change these settings for the whole host, so it is shown files that already have its values.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
mount --make-rshared /

ip link set lo up
ip link add node0 type bridge
ip address add 192.0.2.1/24 dev node0
ip link set node0 up
ip route add default dev node0
echo 1 >/proc/sys/net/ipv4/ip_forward

# This does not use exec, because the shell must stay the first process and reap the containers' orphans.
"$@"
