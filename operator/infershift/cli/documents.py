"""Reads Kubernetes objects from YAML or JSON, and knows the line of each field."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import click
import yaml

from infershift.cli.files import label_of, read_file

FieldPath = tuple[str | int, ...]

_MOST_DEPTH = 64
_MOST_VALUES = 1_000_000


@dataclass(frozen=True)
class Document:
    source: str
    body: dict[str, Any]
    node: yaml.Node

    def locate(self, path: FieldPath = ()) -> str:
        """`FILE:LINE` of a field, or of the nearest parent that is written."""
        node, line = self.node, self.node.start_mark.line
        for step in path:
            if (found := _child(node, step)) is None:
                break
            line, node = found[0].start_mark.line, found[1]
        return f"{self.source}:{line + 1}"


def read_documents(path: str) -> list[Document]:
    """Objects of every kind, with lists opened."""
    content, source = read_file(path), label_of(path)
    loader = yaml.CSafeLoader(content)
    documents: list[Document] = []
    try:
        _check_size(content)
        while loader.check_node():
            node = loader.get_node()
            assert node is not None
            # As kubectl would send it: dates and keys become strings, and anchors become copies.
            body = json.loads(json.dumps(loader.construct_document(node), default=str, allow_nan=False))
            documents += _objects(source, body, node)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        # Quoted, so that a tab or an odd space shows.
        text = b"".join(content.splitlines()[line : line + 1])[:80].decode(errors="replace")
        fault = " ".join(filter(None, (error.problem, error.context, text and f"in {text!r}")))
        raise click.ClickException(f"{source}:{line + 1}: not valid YAML: {fault}") from None
    except yaml.reader.ReaderError as error:
        fault = f"not UTF-8 or UTF-16 text: {error.reason} at byte {error.position}"
        raise click.ClickException(f"{source}: {fault}") from None
    except (ValueError, TypeError) as error:
        raise click.ClickException(f"{source}: {error}") from None
    return documents


def _check_size(content: bytes) -> None:
    """Before anything is built, since a few nested anchors can stand for billions of values."""
    values = 0
    opened: list[tuple[str | None, int]] = []
    anchored: dict[str | None, int] = {}
    for event in yaml.parse(content, yaml.CSafeLoader):
        values += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            anchored[anchor] = values - before
        if len(opened) > _MOST_DEPTH:
            raise ValueError(f"nested deeper than the limit of {_MOST_DEPTH} levels")
        if values > _MOST_VALUES:
            raise ValueError(
                f"holds more than the limit of {_MOST_VALUES:,} values, with its anchors expanded"
            )


def _objects(source: str, body: object, node: yaml.Node) -> Iterator[Document]:
    if body is None:
        return
    if not isinstance(body, dict) or not isinstance(body.get("kind"), str):
        where = f"{source}:{node.start_mark.line + 1}"
        raise click.ClickException(f"{where}: not a Kubernetes object, as it has no `kind`")
    items = _child(node, "items")
    if body["kind"].endswith("List") and items and isinstance(body["items"], list):
        for item, item_node in zip(body["items"], items[1].value, strict=True):
            yield from _objects(source, item, item_node)
    else:
        yield Document(source, body, node)


def _child(node: yaml.Node, step: str | int) -> tuple[yaml.Node, yaml.Node] | None:
    """Its key and its value. Of repeated keys, the last counts."""
    if isinstance(node, yaml.MappingNode):
        return next((pair for pair in reversed(node.value) if pair[0].value == step), None)
    if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
        return node.value[step], node.value[step]
    return None
