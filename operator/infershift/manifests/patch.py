"""Applies a patch to a pod template, the way `kubectl patch` would."""

from typing import Any

# The key that identifies an item in each list that merges. Other lists are replaced.
_MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "env": "name",
    "volumes": "name",
    "imagePullSecrets": "name",
    "volumeMounts": "mountPath",
    "ports": "containerPort",
}
# These items have one source each, and a merged item could end up with two.
_ITEMS_REPLACED = ("env", "volumes")


def merge(base: Any, patch: Any, field: str = "") -> Any:
    """Returns a new value that may share parts with its arguments, and changes neither."""
    if isinstance(base, dict) and isinstance(patch, dict):
        return base | {key: merge(base.get(key), value, key) for key, value in patch.items()}
    if field in _MERGE_KEYS and _is_object_list(base) and _is_object_list(patch):
        key = _MERGE_KEYS[field]
        changes = {item.get(key): item for item in patch}
        known = {item.get(key) for item in base}
        replace = field in _ITEMS_REPLACED
        kept = [
            changes.get(item.get(key), item) if replace else merge(item, changes.get(item.get(key), {}))
            for item in base
        ]
        return kept + [item for item in patch if item.get(key) not in known]
    return patch


def _is_object_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)
