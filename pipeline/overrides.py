"""Change keys of a definition for one run, each named by a path such as `output.mode`."""

import os
import re
from collections.abc import Mapping
from typing import Any

from rowmill.pipeline.environment import expanded
from rowmill.schema.errors import OptionError, plural
from rowmill.schema.options.documents import parse_document
from rowmill.schema.options.structuring import Located, at
from rowmill.schema.passwords import without_passwords

_PART = r'"[^"]+"|[^."\[\]]+'
_LISTS = ("input", "output", "steps", "checks")
"""The keys under which one item may stand for a list of one."""
_PLACES = ("input", "output", "source")
"""The keys under which a bare path stands for a mapping with `path`."""


def _place_of(path: str) -> str:
    return f"the override of {without_passwords(path)}"


def read_value(path: str, text: str) -> Any:
    """The text of a command line, as if it followed a key in the file."""
    content = parse_document(f"value: {text}", _place_of(path), expanded)
    if len(content) > 1 or text.lstrip().startswith("#"):
        raise OptionError(f"{_place_of(path)}: YAML does not read this as one value. Put quotes around it.")
    return content["value"]


def apply_overrides(content: Located, overrides: Mapping[str, Any]) -> None:
    if not isinstance(overrides, Mapping) or not all(isinstance(path, str) for path in overrides):
        raise OptionError('set takes paths with values, like {"output.mode": "replace"}.')
    for path, value in overrides.items():
        with at(Located(place := _place_of(path))):
            if not re.fullmatch(rf"({_PART})(\.({_PART})|\[\d+\])*", path):
                raise OptionError('write a path like output.0.mode, with "a.b" for a key that has a dot.')
            _changed(content, [], re.findall(_PART, path), _located(value, place), place)


def _located(value: Any, place: str) -> Any:
    """A copy in the form that a document has."""
    if isinstance(value, Mapping):
        mapping = Located(place)
        mapping.update((key, _located(inner, place)) for key, inner in value.items())
        return mapping
    if isinstance(value, list | tuple):
        return [_located(item, place) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _changed(node: Any, above: list[str], parts: list[str], value: Any, place: str) -> Any:
    """The node that `above` leads to, with the value at `parts` below it. None takes out what is there."""
    if not parts:
        return value
    part, shown, parent = parts[0], ".".join(above), above[-1] if above else ""
    if above[:-1] == ["tables"] and node is not None and not isinstance(node, Located):
        node = _located({"input": node}, place)
    if part.isdecimal() and (parent in _LISTS or not isinstance(node, Located | None)):
        items = node if isinstance(node, list) else [node] * (node is not None)
        if (position := int(part)) >= len(items):
            raise OptionError(f"{shown} has {plural(len(items), 'item')}, and positions count from 0.")
        items[position] = _changed(items[position], [*above, part], parts[1:], value, place)
        return [item for item in items if item is not None]
    if isinstance(node, list):
        if len(node) > 1:
            example = ".".join([shown, "0", *parts])
            raise OptionError(f"{shown} has {len(node)} items. Say which by its position from 0, as in {example}.")
        return [_changed(node[0] if node else None, [*above, "0"], parts, value, place)]
    if not isinstance(node, Located):
        if node is not None and (above[-2] if parent.isdecimal() else parent) not in _PLACES:
            raise OptionError(f"{shown} is one value, with no keys under it. Set the whole of it.")
        node = _located({} if node is None else {"path": node}, place)
    key = part.strip('"')
    if (inner := _changed(node.get(key), [*above, part], parts[1:], value, place)) is None and key in node:
        del node[key]
    else:
        node[key] = inner  # A null stays under a new key, so that a misspelled one is still refused.
    if len(parts) == 1 or key not in node.places:
        node.places[key] = place
        node.place += f", with {place}" * (place not in node.place)
    return node
