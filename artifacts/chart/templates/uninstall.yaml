# This hook delays an uninstall until it is safe. Before Helm creates a hook, it deletes any object of the same name.
# A running server keeps such a role, with a finalizer. The server removes the finalizer when the garbage collector
# can no longer mistake the uninstall for the deletion of every job.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ascendjob-apiserver:uninstall
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    # The server's role has the value "true". If Helm has not waited for the deletion, it gets a conflict and stops.
    mindxdl.gitee.com/held: "false"
