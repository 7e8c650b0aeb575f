"""Finds what others have written to a child's spec.

An apply takes back the fields that it sets, but leaves fields that someone added. Once those are listed
as ours in `managedFields`, the next apply removes them.
"""

from copy import deepcopy

from infershift.kube.client import FIELD_MANAGER
from infershift.kube.objects import Object
from infershift.manifests.patch import merge


def rival_writers(live: Object) -> list[str]:
    return sorted(
        {entry["manager"] for entry in live["metadata"].get("managedFields", ()) if _foreign_spec(entry)}
    )


def with_edits_claimed(live: Object) -> list[Object]:
    entries = deepcopy(live["metadata"]["managedFields"])
    ours = next(
        (entry for entry in entries if entry["manager"] == FIELD_MANAGER and entry["operation"] == "Apply"),
        None,
    )
    if ours is None:
        ours = {
            "manager": FIELD_MANAGER,
            "operation": "Apply",
            "apiVersion": live["apiVersion"],
            "fieldsType": "FieldsV1",
            "fieldsV1": {},
        }
        entries.append(ours)
    for entry in entries:
        if fields := _foreign_spec(entry):
            ours["fieldsV1"] = merge(ours["fieldsV1"], {"f:spec": fields})
            del entry["fieldsV1"]["f:spec"]
    return [entry for entry in entries if entry is ours or entry.get("fieldsV1")]


def _foreign_spec(entry: Object) -> Object:
    if entry["manager"] == FIELD_MANAGER:
        return {}
    fields = deepcopy(entry.get("fieldsV1", {}).get("f:spec", {}))
    # Pod annotations are how `kubectl rollout restart` and secret reloaders ask for new pods.
    template = fields.get("f:template", {})
    template.get("f:metadata", {}).pop("f:annotations", None)
    for parent, key in ((template, "f:metadata"), (fields, "f:template")):
        if parent.get(key) == {}:
            del parent[key]
    return dict(fields)
