"""What Kubernetes is asked for: a fork's Pod, and its volume."""

from typing import Any

from forkyard.hosts.on_demand.machine import OWNER_LABEL, USER_ID, WORKSPACE, Machine, owner_id

CONTAINER = "fork"


def pod(machine: Machine) -> dict[str, Any]:
    settings = machine.settings
    asked = {"cpu": settings.cpu, "memory": settings.memory}
    amounts = {name: str(amount) for name, amount in asked.items() if amount}
    claimed = {"persistentVolumeClaim": {"claimName": machine.id}}
    container = {
        "name": CONTAINER,
        "image": settings.image,
        "command": machine.main_command,
        "envFrom": [{"secretRef": {"name": name}} for name in machine.secret_names],
        "resources": {"requests": amounts, "limits": amounts},
        "volumeMounts": [{"name": "workspace", "mountPath": WORKSPACE}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec = {
        "containers": [container],
        "volumes": [{"name": "workspace", **(claimed if settings.storage else {"emptyDir": {}})}],
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "shareProcessNamespace": True,  # Process 1 is then the Pod's own init, which reaps.
        "terminationGracePeriodSeconds": 2,
        "securityContext": {
            "runAsNonRoot": True,
            **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), USER_ID),
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    wanted = _merged({"spec": spec}, settings.pod_template)
    return dict(_merged(wanted, _heading(machine, "Pod")))


def claim(machine: Machine) -> dict[str, Any]:
    settings = machine.settings
    spec: dict[str, Any] = {"accessModes": ["ReadWriteOnce"]}
    spec["resources"] = {"requests": {"storage": settings.storage}}
    spec |= {"storageClassName": settings.storage_class} if settings.storage_class else {}
    return {**_heading(machine, "PersistentVolumeClaim"), "spec": spec}


def _heading(machine: Machine, kind: str) -> dict[str, Any]:
    labels = {"app.kubernetes.io/managed-by": "forkyard", OWNER_LABEL: owner_id()}
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": machine.id, "labels": labels}}


def _merged(base: Any, over: Any, key: str = "") -> Any:
    """Tables merge, and so do the entries of a list that have one name. Others are added."""
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {k: _merged(base[k], v, k) if k in base else v for k, v in over.items()}
    if not (isinstance(base, list) and isinstance(over, list)):
        return over
    if not all(isinstance(entry, dict) for entry in (*base, *over)):
        return over
    usual = CONTAINER if key == "containers" else None
    entries = {entry.get("name") or at: entry for at, entry in enumerate(base)}
    for at, entry in enumerate(over, len(base)):
        name = entry.get("name") or usual or at
        entries[name] = _merged(entries.get(name, {}), entry)
    return list(entries.values())
