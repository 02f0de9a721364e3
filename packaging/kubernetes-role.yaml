# All that Forkyard needs in a namespace. Bind it to the user whose kubectl it uses.
# The last rule is needed only by `doctor` and by hosts that set `storage`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: forkyard
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, get, list, watch, delete]
