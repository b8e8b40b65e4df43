"""Read YAML without retyping it: every scalar stays the text that was written."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from rowmill.schema.errors import OptionError, quote
from rowmill.schema.options.declaring import as_path
from rowmill.schema.options.structuring import Located
from rowmill.schema.passwords import masked

MAX_BYTES = 2**20
_MAX_DEPTH = 50
_SYNTAX = (
    "Indent with spaces, and put a space after each colon and dash. "
    "Put quotes around a whole value that starts with a sign such as ` ' * % or {, or that has : or # in it."
)


def _as_written(text: str, place: str) -> str:
    return text


def read_document(path: "str | os.PathLike[str]", expand: Callable[[str, str], str] = _as_written) -> Any:
    try:
        with Path(as_path(path)).open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        advice = "It must be a local file: download it first." if "://" in str(path) else "Check the path."
        raise OptionError(f"{masked(str(path))}: {error.strerror}. {advice}") from None
    return parse_document(_json_as_yaml(raw) if str(path).lower().endswith(".json") else raw, str(path), expand)


def _json_as_yaml(raw: bytes) -> bytes:
    """JSON is YAML, but for indenting with tabs and writing one character as two escapes."""
    pair = rb"(?i)\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})"
    joined = re.sub(pair, lambda m: json.loads(b'"' + m[1] + b'"').encode() if m[1] else m[0], raw)
    return joined.replace(b"\t", b" ")


def parse_document(text: str | bytes, name: str, expand: Callable[[str, str], str] = _as_written) -> Any:
    """Lists, strings and `Located` mappings. A key with no value, or with a bare `null`, holds None.

    Every key and string goes through `expand`, with its place.
    """
    too_big = OptionError(f"{name}: larger than the limit of 1 MB, with aliases expanded, or nested too deep.")
    room = MAX_BYTES

    def plain(node: yaml.Node, depth: int) -> Any:
        nonlocal room
        room -= 1 + (len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
        if room < 0 or depth > _MAX_DEPTH:
            raise too_big
        if isinstance(node, yaml.ScalarNode):
            return expand(node.value, f"{name}, line {node.start_mark.line + 1}")
        if isinstance(node, yaml.SequenceNode):
            return [plain(item, depth + 1) for item in node.value]
        mapping, inherited = Located(f"{name}, line {node.start_mark.line + 1}"), []
        for key, value in node.value:
            place = f"{name}, line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise OptionError(f"{place}: a key must be plain text. Put it in quotes.")
            if (word := plain(key, depth)) in mapping:
                raise OptionError(f"{place}: {word!r} is given twice. Keep one.")
            if _is_cut_off(key, value):
                raise OptionError(
                    f"{place}: inside {{ }} a comma ends a value, which leaves {quote(key.value)} by itself. "
                    "Put quotes around the whole value, as in 'DECIMAL(9,2)'."
                )
            content = plain(value, depth + 1)
            if key.value == "<<" and not key.style:
                inherited += content if isinstance(content, list) else [content]
                continue
            is_null = isinstance(value, yaml.ScalarNode) and not value.style and value.value in ("", "~", "null")
            mapping[word], mapping.places[word] = None if is_null else content, place
        for parent in inherited:
            if not isinstance(parent, Located):
                raise OptionError(f"{mapping.place}: << takes a mapping.")
            for key in parent.keys() - mapping.keys():
                mapping[key], mapping.places[key] = parent[key], parent.places[key]
        return mapping

    if len(text) > MAX_BYTES:
        raise too_big
    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except RecursionError:
        raise too_big from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        has_odd_space = "\xa0" in (text if isinstance(text, str) else text.decode(errors="replace"))
        advice = "It has a no-break space, which YAML takes for a letter. " * has_odd_space + _SYNTAX
        # The library's error quotes the line, which may hold a password.
        raise OptionError(f"{name}{place}: not valid YAML: {problem}. {advice}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise OptionError(f"{name}: not valid YAML in UTF-8: {' '.join(str(error).split())}") from error
    return None if root is None else plain(root, 0)


def _is_cut_off(key: yaml.ScalarNode, value: yaml.Node) -> bool:
    """Whether a key is really the end of the value before it, like `2)` in `{type: DECIMAL(9,2)}`."""
    return not value.value and bool(key.value.count(")") > key.value.count("("))


def write_document(content: Any) -> str:
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=not _needs_escapes(content), width=120)


def _needs_escapes(content: Any) -> bool:
    # Unless it escapes all of Unicode, PyYAML writes raw both the marks that reorder a terminal's text
    # and the line breaks that it reads back as spaces.
    return bool(re.search(r"\\(?:x85|u061c|u20(?:0[ef]|2[89a-e]|6[6-9]))", ascii(content)))
