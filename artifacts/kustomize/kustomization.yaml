# This component tells kustomize where an AscendJob has its pod templates. See docs/guides/kustomize.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
openapi:
  path: schema.yaml
configurations:
- references.yaml
