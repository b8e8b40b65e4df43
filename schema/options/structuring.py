"""Build attrs objects from the text of YAML and the command line, saying where a mistake is."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

import attrs

from rowmill.schema.errors import OptionError, listing, suggest
from rowmill.schema.options.synonyms import suggest_option
from rowmill.schema.passwords import without_passwords

T = TypeVar("T")
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Located(dict[str, Any]):
    """A mapping that knows where it, and each of its keys, was written."""

    def __init__(self, place: str) -> None:
        super().__init__()
        self.place = place
        self.places: dict[str, str] = {}


class _PlacedError(OptionError):
    """An error whose message already begins with its place."""


@contextmanager
def at(mapping: object, key: str | None = None) -> Iterator[None]:
    """Begin any OptionError with the place of a mapping or of one of its keys."""
    try:
        yield
    except OptionError as error:
        if isinstance(error, _PlacedError) or not isinstance(mapping, Located):
            raise
        placed = _PlacedError(f"{mapping.places.get(key or '', mapping.place)}: {error}")
        placed.column = error.column
        raise placed from error


def _shown(value: object) -> str:
    return without_passwords(repr(value))[:60]


def refuse_unknown(given: Mapping[str, Any], known: list[str], owner: str) -> None:
    for key in given:
        if key not in known:
            with at(given, key):
                raise OptionError(f"unknown key {key!r} for {owner}. {suggest_option(key, known)}")


def build(cls: type[T], given: Any, /, **fixed: Any) -> T:
    """An attrs object from a mapping of its options, plus `fixed` ones that need no checking."""
    if not isinstance(given, Mapping):
        raise OptionError(f"{cls.__name__} takes keys with values, not {_shown(given)}.")
    fields = {field.alias: field for field in attrs.fields(cls) if field.init}  # type: ignore[arg-type]
    refuse_unknown(given, [name for name in fields if name not in fixed], cls.__name__)
    values = dict(fixed)
    for key, value in given.items():
        if value is not None:
            with at(given, key):
                field, is_secret = fields[key], fields[key].metadata.get("secret")
                values[key] = field.converter(value) if is_secret else structure(value, field.type, key)
    with at(given):
        for name, field in fields.items():
            if field.default is attrs.NOTHING and name not in values:
                raise OptionError(f"{cls.__name__} needs {name!r}.")
        return cls(**values)


def structure(value: Any, annotation: Any, name: str) -> Any:
    if type(value) is annotation or (type(value) in get_args(annotation) and isinstance(annotation, UnionType)):
        return value
    if get_origin(annotation) is tuple and isinstance(value, list):
        # These are all that a stored entity needs, so reading one need not import cattrs.
        item = get_args(annotation)[0]
        if all(type(each) is item for each in value):
            return tuple(value)
        if attrs.has(item) and all(isinstance(each, Mapping) for each in value):
            return tuple(build(item, each) for each in value)
    if get_origin(annotation) is Mapping and not isinstance(value, Mapping):
        raise OptionError(f"{name} cannot be {_shown(value)}: expected names with values, like {{name: value}}.")
    if isinstance(value, Mapping) and Mapping[str, str] in (annotation, *get_args(annotation)):
        for key in (key for key in value if value[key] is None):
            with at(value, key):
                raise OptionError(f"{key!r} has no value. Give it one, in quotes if it is the word null.")
    try:
        return _converter().structure(value, annotation)
    except (ValueError, TypeError, AttributeError) as error:
        reason = str(error) if isinstance(error, _WrongKindError) else "it has the wrong form"
        raise OptionError(f"{name} cannot be {_shown(value)}: {reason}.") from error


class _WrongKindError(ValueError):
    pass


def _text(value: Any, _: Any) -> Any:
    if isinstance(value, list | tuple | Mapping) or value is None:
        raise _WrongKindError("expected one piece of text (put quotes around null, brackets or braces)")
    # Python callers may pass what the field's own converter understands, such as an Arrow type.
    return (
        os.fspath(value) if isinstance(value, os.PathLike) else str(value) if isinstance(value, int | float) else value
    )


def _truth(value: Any, _: Any) -> bool:
    if str(value).lower() not in _TRUTHS:
        raise _WrongKindError("expected true or false")
    return _TRUTHS[str(value).lower()]


def _whole(value: Any, _: Any) -> int:
    try:
        return int(str(value))
    except ValueError:
        raise _WrongKindError("expected a whole number") from None


@cache
def _converter() -> Any:
    import cattrs

    converter = cattrs.Converter(detailed_validation=False)

    def several(value: Any, annotation: Any) -> tuple[Any, ...]:
        items = [value] if isinstance(value, str | int | Mapping) else value
        return tuple(converter.structure(item, get_args(annotation)[0]) for item in items)

    def is_tuple(annotation: object) -> bool:
        origin: object = get_origin(annotation)
        return origin is tuple

    def is_name_or_number(annotation: Any) -> bool:
        return isinstance(annotation, UnionType) and {str, int} <= set(get_args(annotation))

    def nested(value: Any, cls: Any) -> Any:
        """A class with a `shorthand` takes that one option bare."""
        is_bare = isinstance(value, str) and hasattr(cls, "shorthand")
        return value if isinstance(value, cls) else build(cls, {cls.shorthand: value} if is_bare else value)

    converter.register_structure_hook(str, _text)
    converter.register_structure_hook(bool, _truth)
    converter.register_structure_hook(int, _whole)
    converter.register_structure_hook_func(is_tuple, several)
    converter.register_structure_hook_func(is_name_or_number, lambda v, t: v if type(v) is int else _text(v, t))
    pairs: Any = Mapping[str, str]
    converter.register_structure_hook_func(
        lambda annotation: bool(annotation == pairs | str),
        lambda v, t: converter.structure(v, pairs) if isinstance(v, Mapping) else _text(v, t),
    )
    converter.register_structure_hook_func(attrs.has, nested)
    return converter


def with_keys(mapping: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    """The part of a mapping with these keys, still knowing its places."""
    part: dict[str, Any] = {}
    if isinstance(mapping, Located):
        part = Located(mapping.place)
        part.places = mapping.places
    part.update((key, value) for key, value in mapping.items() if key in keys)
    return part


def build_keyed(classes: Mapping[str, type[T]], kind: str, key: str, value: Any) -> T:
    """What `- key: value` stands for. A class with a single option takes its value bare, and any other a mapping."""
    if key not in classes:
        raise OptionError(f"unknown {kind} {key!r}. {suggest(key, classes)}")
    fields = [field for field in attrs.fields(classes[key]) if field.init]  # type: ignore[arg-type]
    if len(fields) > 1:
        if not isinstance(value, Mapping):
            raise OptionError(f"{key} takes keys with values. Its keys are {listing(field.alias for field in fields)}.")
        return build(classes[key], value)
    if value is None:
        raise OptionError(f"nothing follows {key}. {fields[0].metadata['help']}")
    return classes[key](**{fields[0].alias: structure(value, fields[0].type, key)})
