#!/usr/bin/env bash
# usage: e2e-image.sh ARCHIVE REFERENCE [PACKAGE...]
# Writes an image that has this machine's bash, C library and busybox, and the given packages from conda-forge.
set -euo pipefail
archive=$1
reference=$2
shift 2

mkdir -p "$(dirname "$archive")"
work=$(mktemp -d "$archive.XXXXXX")
trap 'rm -rf "$work"' EXIT
root=$work/root
umask 022
mkdir -p "$root"/{bin,etc,opt,root,usr}
mkdir -m 1777 "$root/tmp"
ln -s ../bin "$root/usr/bin"
printf '%s\n' root:x:0:0::/root:/bin/bash nobody:x:65534:65534::/:/bin/false >"$root/etc/passwd"
printf '%s\n' root:x:0: nogroup:x:65534: >"$root/etc/group"

cp "$BASH" "$(command -v busybox)" "$root/bin"
for applet in $(busybox --list); do
  [[ -e $root/bin/$applet ]] || ln -s busybox "$root/bin/$applet"
done
libraries=$(ldd "$BASH" | grep -o '/[^ ]*')
libc=$(dirname "$(grep '/libc\.so' <<<"$libraries")")
for library in $libraries "$libc"/lib{dl,m,mvec,pthread,resolv,rt,util,nss_files,nss_dns}.so.?; do
  [[ ! -e $library ]] || cp --dereference --parents "$library" "$root"
done

if (($#)); then
  echo "Building an image with $* from conda-forge (about a minute, once)" >&2
  micromamba create --yes --quiet --prefix "$root/opt/conda" --relocate-prefix /opt/conda \
    --override-channels --channel conda-forge "$@" >/dev/null
  # Every run unpacks the image, so it leaves out what only a compiler or a reader needs.
  rm -rf "$root"/opt/conda/{include,man,share/{doc,info,man}}
  chmod -R a+rX "$root/opt/conda"
fi

# This is the format of `docker save`. The layer is not compressed, because that would only cost time.
tar -C "$root" --owner=0 --group=0 -cf "$work/layer.tar" .
digest=$(sha256sum <"$work/layer.tar")
cat >"$work/config.json" <<END
{"os": "linux", "architecture": "$(go env GOARCH)",
 "config": {"Env": ["PATH=/opt/conda/bin:/bin"], "Cmd": ["bash"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:${digest%% *}"]}}
END
cat >"$work/manifest.json" <<END
[{"Config": "config.json", "RepoTags": ["$reference"], "Layers": ["layer.tar"]}]
END
tar -C "$work" -cf "$work/image.tar" manifest.json config.json layer.tar
mv "$work/image.tar" "$archive"
