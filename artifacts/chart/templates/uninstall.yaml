# Helm deletes a hook's predecessor first. A running server keeps one, with a finalizer that it
# removes once the garbage collector can no longer mistake the uninstall for the deletion of every job.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ascendjob-apiserver:uninstall
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    # The server's says "true", so a Helm that has not waited meets a conflict and stops.
    mindxdl.gitee.com/held: "false"
