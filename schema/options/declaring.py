"""Declare an option once, for Python, YAML and the command line."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any

import attrs

from rowmill.schema.errors import OptionError, suggest

Validator = Callable[[Any, Any, Any], None]


def about(text: str, *, path: bool = False, secret: bool = False) -> dict[str, Any]:
    """Metadata for an attrs field: its help text, and whether a definition's folder anchors it.

    No message quotes a `secret`, so the field's own converter must check it.
    """
    return {"help": text, "path": path, "secret": secret}


def one_of(*choices: str) -> Validator:
    def check(_: Any, attribute: Any, value: Any) -> None:
        if value is not None and value not in choices:
            raise OptionError(f"{attribute.alias} cannot be {value!r}. {suggest(value, choices)}")

    check.choices = choices  # type: ignore[attr-defined]
    return check


def choices_of(field: Any) -> list[str]:
    """What an attrs field's `one_of` allows, alone or among other validators."""
    validators = getattr(field.validator, "_validators", [field.validator])
    return [choice for each in validators for choice in getattr(each, "choices", ())]


def at_least(lowest: int) -> Validator:
    def check(_: Any, attribute: Any, value: Any) -> None:
        if value is not None and (not isinstance(value, int) or value < lowest):
            raise OptionError(f"{attribute.alias} must be a whole number, {lowest} or more, not {value!r}.")

    return check


def as_names(value: str | Iterable[str]) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    return (value,) if isinstance(value, str) else tuple(value)


def as_path(value: "str | os.PathLike[str]") -> str:
    """An address, or a path with forward slashes on every system."""
    if not isinstance(value, str | os.PathLike):
        raise OptionError(f"expected a path, not {type(value).__name__}.")
    if isinstance(value, str) and re.match(r"(?i)file://(localhost)?/", value):
        from urllib.request import url2pathname

        path = url2pathname(value[value.index("/", len("file://")) :])
    else:
        path = os.path.expanduser(value)  # noqa: PTH111 - Path would fold the two slashes of an address
    if os.sep == "/":
        return path
    if named := re.match(r"(?i)file://(\w:)?", path):
        from urllib.parse import unquote

        path = (named[1] or "//") + unquote(path[named.end() :])  # It names a drive, or the server of a share.
    elif re.match(r"[\w+.:-]{2,}://|.*\bpassword\s*=", path):
        return path
    # With two slashes, a drive would look like a scheme.
    return re.sub(r"(?<=^\w:)/+", "/", path.replace(os.sep, "/"))


def option_names(cls: type) -> list[str]:
    return [field.alias for field in attrs.fields(cls) if field.init]


def chosen_options(options: Any) -> dict[str, Any]:
    """The options of an attrs object that differ from their defaults."""
    chosen = {}
    for field in attrs.fields(type(options)):
        default = field.default.factory() if isinstance(field.default, attrs.Factory) else field.default  # type: ignore[arg-type]
        value = getattr(options, field.name)
        if field.init and (type(value) is not type(default) or value != default):
            chosen[field.alias] = value
    return chosen
