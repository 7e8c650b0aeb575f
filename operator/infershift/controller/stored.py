"""Reads and writes the parts of the status that a restarted operator carries on from."""

import logging

from pydantic import TypeAdapter, ValidationError

from infershift.kube.objects import Object
from infershift.policy.memory import Memory, Stored
from infershift.routing.table import RoutingTable

logger = logging.getLogger(__name__)

_STORED = TypeAdapter(Stored)


def dump_memory(memory: Memory) -> Object:
    return dict(_STORED.dump_python(memory.stored, mode="json"))


def load_memory(data: Object | None) -> Memory:
    try:
        return Memory(_STORED.validate_python(data or {}))
    except ValidationError:
        logger.warning("cannot read status.memory; carrying on from the replicas that run", exc_info=True)
        return Memory()


def load_table(data: Object | None) -> RoutingTable:
    try:
        return RoutingTable.from_json(data or {})
    except (KeyError, TypeError):
        return RoutingTable()
