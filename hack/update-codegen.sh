#!/usr/bin/env bash
# Rewrites all generated code from the types in apis/, and the sandbox's Volcano CRDs from
# volcano.sh/apis.
set -euo pipefail
cd "$(dirname "$0")/.."

module=github.com/ascendjob/ascendjob-apiserver
api=$module/apis/mindxdl
tools=${TOOLS:-$PWD/.tools}/generators
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

echo "Generating code (about a minute; three the first time)"
go -C hack/tools build -o "$tools/" tool
generate() { "$tools/$1-gen" --go-header-file /dev/null "${@:2}"; }
into() { echo "--output-dir generated/$1 --output-pkg $module/generated/$1"; }

find apis generated -name 'zz_generated.*' -delete
rm -rf generated/{applyconfiguration,clientset,informers,listers} generated/volcanocrds/*.yaml

generate deepcopy --output-file zz_generated.deepcopy.go "$api" "$api/v1" "$module/apis/kueueapi"
generate defaulter --output-file zz_generated.defaults.go "$api/v1"
generate conversion --output-file zz_generated.conversion.go "$api/v1"

external=(
  k8s.io/api/{autoscaling,core}/v1
  k8s.io/apimachinery/pkg/{api/resource,apis/meta/v1,runtime,util/intstr,version}
)
# shellcheck disable=SC2046 # into prints several arguments.
{
  generate openapi $(into openapi) --output-file zz_generated.openapi.go \
    --output-model-name-file zz_generated.model_name.go --report-filename "$scratch/violations" \
    "${external[@]/#/--readonly-pkg=}" "${external[@]}" "$api/v1"
  go run ./hack/modelschema >"$scratch/schema.json"
  generate applyconfiguration $(into applyconfiguration) --openapi-schema "$scratch/schema.json" \
    --external-applyconfigurations k8s.io/api/core/v1.PodTemplateSpec:k8s.io/client-go/applyconfigurations/core/v1 \
    "$api/v1"
  generate client $(into clientset) --clientset-name versioned --input-base "$module/apis" --input mindxdl/v1 \
    --apply-configuration-package "$module/generated/applyconfiguration"
  generate lister $(into listers) "$api/v1"
  generate informer $(into informers) --versioned-clientset-package "$module/generated/clientset/versioned" \
    --listers-package "$module/generated/listers" "$api/v1"
}

volcano=volcano.sh/apis/pkg/apis
"$tools/controller-gen" crd:maxDescLen=0,generateEmbeddedObjectMeta=true,allowDangerousTypes=true \
  paths="$volcano/"{batch/v1alpha1,nodeinfo/v1alpha1,scheduling/v1beta1,topology/v1alpha1} output:dir="$scratch"
# Each anyOf only repeats x-kubernetes-int-or-string, and breaks the whole OpenAPI of Kubernetes 1.17.
for crd in "$scratch"/*_{jobs,numatopologies,podgroups,queues,hypernodes}.yaml; do
  sed '/^ *anyOf:$/{N;N;d;}' "$crd" >"generated/volcanocrds/${crd##*/}"
done
