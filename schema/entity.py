"""Field and Entity: the names, types and rules of a table."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, ClassVar

import attrs
import pyarrow as pa

from rowmill.schema.entity_file import FORMAT_VERSION, read_entities, save_text, without_version
from rowmill.schema.errors import OptionError, UnknownColumn, listing, suggest
from rowmill.schema.options.declaring import about, as_names, at_least, chosen_options, one_of, option_names
from rowmill.schema.options.structuring import at, build, refuse_unknown, structure
from rowmill.schema.overriding import override
from rowmill.schema.types import arrow_type, declared_length, type_name

MAX_COLUMNS = 20_000
FIELD_RULES = ("required", "unique", "min", "max", "allowed", "pattern", "min_length", "max_length")


def type_spelling(value: Any) -> str:
    """A type given as a name, an Arrow type or a NumPy type, as a name."""
    if isinstance(value, str):
        return value
    try:
        return type_name(value if isinstance(value, pa.DataType) else pa.from_numpy_dtype(value))
    except (TypeError, pa.ArrowException) as error:
        raise OptionError(f"{value!r} is not a type. Use a name such as INT or STRING.") from error


def _written(value: Any) -> str | None:
    return None if value is None else str(value)


def _all_written(values: Iterable[Any]) -> tuple[str, ...]:
    return tuple(map(str, as_names(values)))


def referred(reference: str) -> tuple[str, str]:
    """The table and column of a field's `references`. A table whose name has a dot goes in double quotes."""
    if not (match := re.fullmatch(r'(?:"((?:[^"]|"")+)"|([^.]+))\.(.+)', reference, re.DOTALL)):
        raise OptionError(f"references cannot be {reference!r}. Write it as table.column.")
    return match[2] or match[1].replace('""', '"'), match[3]


def _severity() -> Any:
    return attrs.field(
        default="error",
        validator=one_of("error", "warn"),
        metadata=about("With warn, a row that breaks a rule is counted and reported, and still loads."),
    )


@attrs.frozen(repr=False)
class Field:
    """One column: its type, how its text is read, and the rules that its values keep."""

    name: str = attrs.field(metadata=about("The column's name."))
    type: str = attrs.field(default="STRING", converter=type_spelling, metadata=about("Such as INT or DECIMAL(9,2)."))
    aliases: tuple[str, ...] = attrs.field(
        default=(), kw_only=True, converter=_all_written, metadata=about("Earlier or later names of the column.")
    )
    zone: str | None = attrs.field(default=None, metadata=about("The zone name that the values were written with."))
    unit: str | None = attrs.field(default=None, metadata=about("The currency or percent sign on the values."))
    format: str | None = attrs.field(
        default=None, metadata=about("The one spelling accepted: %d/%m/%y for dates, 1.234,5 for numbers.")
    )
    date_order: str | None = attrs.field(
        default=None, validator=one_of("DMY", "MDY"), metadata=about("Used for a file that cannot settle it.")
    )
    decimal: str | None = attrs.field(
        default=None, validator=one_of(".", ","), metadata=about("The decimal mark, for a file that cannot settle it.")
    )
    grouping: str | None = attrs.field(default=None, metadata=about("The thousands separator that the values had."))
    lenient: bool = attrs.field(default=False, metadata=about("Read 007, +44 and 12E3 as numbers, 1 and Y as true."))
    strict: bool = attrs.field(
        default=False,
        metadata=about("Take only plain numbers, ISO dates, and the spellings that the field names."),
    )
    nulls: tuple[str, ...] = attrs.field(default=(), converter=_all_written, metadata=about("Values that mean null."))
    true_values: tuple[str, ...] = attrs.field(default=(), converter=_all_written, metadata=about("Words for true."))
    false_values: tuple[str, ...] = attrs.field(default=(), converter=_all_written, metadata=about("Words for false."))
    exact: bool = attrs.field(default=False, metadata=about("Refuse what FLOAT would round."))
    json: bool = attrs.field(default=False, metadata=about("The text is JSON, because the values were of mixed kinds."))
    geometry: bool = attrs.field(default=False, metadata=about("The bytes are geometry, as WKB."))
    crs: str | None = attrs.field(default=None, metadata=about("The geometry's reference system."))
    edges: str | None = attrs.field(default=None, metadata=about("How its edges curve, such as spherical."))
    epoch: float | None = attrs.field(default=None, metadata=about("The year for which its coordinates hold."))
    primary: bool = attrs.field(default=False, metadata=about("Of several geometries, this is the main one."))
    untyped: bool = attrs.field(default=False, metadata=about("Only nulls so far, so `evolve` may give it any type."))
    optional: bool = attrs.field(default=False, metadata=about("The input may lack the column."))
    required: bool = attrs.field(default=False, metadata=about("No value may be null."))
    unique: bool = attrs.field(default=False, metadata=about("No value may repeat."))
    references: str | None = attrs.field(
        default=None,
        metadata=about("Each value is among those of this table.column."),
    )
    min: str | None = attrs.field(default=None, converter=_written, metadata=about("The lowest value allowed."))
    max: str | None = attrs.field(default=None, converter=_written, metadata=about("The highest value allowed."))
    allowed: tuple[str, ...] = attrs.field(
        default=(), converter=_all_written, metadata=about("The only values allowed.")
    )
    pattern: str | None = attrs.field(default=None, metadata=about("A regular expression for the whole value."))
    min_length: int | None = attrs.field(default=None, validator=at_least(0), metadata=about("In characters."))
    max_length: int | None = attrs.field(default=None, validator=at_least(0), metadata=about("In characters."))
    severity: str = _severity()
    description: str | None = attrs.field(default=None, metadata=about("For people."))

    def __attrs_post_init__(self) -> None:
        spelling = self.type
        if self.references is not None and referred(self.references) and self.warns:
            raise OptionError(f"column {self.name!r}: a field with `references` cannot have severity warn.")
        if "(" in spelling and self.max_length is None:
            object.__setattr__(self, "max_length", declared_length(spelling))
        object.__setattr__(self, "type", type_name(arrow_type(spelling)))

    @property
    def arrow(self) -> pa.DataType:
        """The type as Arrow has it."""
        return arrow_type(self.type)

    @property
    def warns(self) -> bool:
        return self.severity == "warn"

    def without_rules(self) -> "Field":
        kept = {key: value for key, value in chosen_options(self).items() if key not in (*FIELD_RULES, "severity")}
        return Field(**kept)

    def renamed(self, name: str) -> "Field":
        return self if name == self.name else attrs.evolve(self, name=name)

    def to_dict(self) -> dict[str, Any]:
        chosen = {"name": self.name, "type": self.type} | chosen_options(self)
        return {key: list(value) if isinstance(value, tuple) else value for key, value in chosen.items()}

    @property
    def details(self) -> str:
        return " ".join(f"{key}={value!r}" for key, value in self.to_dict().items() if key not in ("name", "type"))

    @override
    def __repr__(self) -> str:
        return f"Field({', '.join(f'{key}={value!r}' for key, value in self.to_dict().items())})"


@attrs.frozen
class Rule:
    """A condition that every row keeps."""

    shorthand: ClassVar[str] = "rule"

    rule: str = attrs.field(metadata=about("An expression, such as: ends >= starts"))
    severity: str = _severity()
    description: str | None = attrs.field(default=None, metadata=about("What reports call it."))

    @property
    def warns(self) -> bool:
        return self.severity == "warn"


def _as_rules(rules: str | Iterable[Rule | str]) -> tuple[Rule, ...]:
    given = [rules] if isinstance(rules, str) else rules
    return tuple(dict.fromkeys(rule if isinstance(rule, Rule) else structure(rule, Rule, "a rule") for rule in given))


def _as_fields(fields: Iterable[Field]) -> tuple[Field, ...]:
    found = tuple(fields)
    if not all(isinstance(field, Field) for field in found):
        raise OptionError("an Entity takes a list of fields, such as [Field('price', 'DOUBLE')].")
    return found


@attrs.frozen(repr=False)
class Entity:
    """A table's fields, key and rules. `entity[name]` is a Field."""

    fields: tuple[Field, ...] = attrs.field(converter=_as_fields, metadata=about("The columns, in order."))
    key: tuple[str, ...] = attrs.field(
        default=(), converter=as_names, metadata=about("Columns that are never null and, together, never repeat.")
    )
    rules: tuple[Rule, ...] = attrs.field(
        default=(), converter=_as_rules, metadata=about("Conditions on each row, such as: ends >= starts")
    )
    notices: tuple[str, ...] = attrs.field(default=(), init=False, eq=False)
    """What its file asked for that it leaves out."""

    def __attrs_post_init__(self) -> None:
        if len(self._by_name) < len(self.fields):
            repeated = [name for name, count in Counter(self.names).items() if count > 1]
            raise OptionError(f"more than one column is called {listing(repeated)}. Give each its own name.")
        for name in self.key:
            self[name]

    @cached_property
    def _by_name(self) -> dict[str, Field]:
        return {field.name: field for field in self.fields}

    @cached_property
    def schema(self) -> pa.Schema:
        """The columns as a `pyarrow.Schema`."""
        return pa.schema([pa.field(field.name, field.arrow) for field in self.fields])

    @cached_property
    def has_aliases(self) -> bool:
        return any(field.aliases for field in self.fields)

    @property
    def names(self) -> list[str]:
        """The columns' names, in order."""
        return [field.name for field in self.fields]

    def __getitem__(self, name: str) -> Field:
        if name not in self._by_name:
            raise UnknownColumn(f"there is no column {name!r}. {suggest(name, self.names)}", name)
        return self._by_name[name]

    def get(self, name: str) -> Field | None:
        return self._by_name.get(name)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[Field]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)

    def with_field(self, name: str, **changes: Any) -> "Entity":
        """A copy in which one field is changed: `entity.with_field("price", type="DECIMAL(9,2)")`."""
        refuse_unknown(changes, option_names(Field), "a field")
        if "type" in changes:
            changes = {"untyped": False, "lenient": True} | changes
        changed = attrs.evolve(self[name], **changes)
        return self.with_fields(changed if field.name == name else field for field in self)

    def with_fields(self, fields: Iterable[Field]) -> "Entity":
        """Other fields under the same key and rules."""
        return attrs.evolve(self, fields=fields)

    def enforced(self) -> "Entity":
        """Without its warnings, which a store would turn into constraints."""
        fields = (field.without_rules() if field.warns else field for field in self)
        return Entity(fields, self.key, [rule for rule in self.rules if not rule.warns])

    @classmethod
    def of(cls, schema: pa.Schema) -> "Entity":
        return cls(Field(column.name, column.type) for column in schema)

    def to_dict(self) -> dict[str, Any]:
        key = {"key": list(self.key)} if self.key else {}
        rules = [rule.rule if rule == Rule(rule.rule) else chosen_options(rule) for rule in self.rules]
        return {
            "version": FORMAT_VERSION,
            **key,
            **({"rules": rules} if rules else {}),
            "fields": [field.to_dict() for field in self],
        }

    @classmethod
    def from_dict(cls, content: Any) -> "Entity":
        return build(cls, without_version(content))

    def to_yaml(self) -> str:
        """The text of its entity file."""
        from rowmill.schema.options.documents import write_document

        return write_document(self.to_dict())

    def save(self, path: "str | os.PathLike[str]") -> None:
        """Write its entity file."""
        save_text(self.to_yaml(), path)

    @classmethod
    def load(cls, path: "str | os.PathLike[str]") -> "Entity":
        """Read an entity file, or a Frictionless Table Schema."""
        if "tables" in (content := read_entities(path)):
            raise OptionError(f"{path} describes several tables, and this needs the entity of one.")
        return cls.from_file(content, path)

    @classmethod
    def from_file(cls, content: dict[str, Any], path: "str | os.PathLike[str]") -> "Entity":
        from rowmill.schema.table_schema import TableSchema, is_table_schema

        if not is_table_schema(content, str(path).lower().endswith(".json")):
            return cls.from_dict(content)
        schema = TableSchema(content)
        with at(content):
            entity = cls.from_dict(schema.document)
        object.__setattr__(entity, "notices", tuple(schema.notices))
        return entity

    def _repr_html_(self) -> str:
        return self.as_html()

    def as_html(self, prefix: str = "") -> str:
        from rowmill.schema.markup import html_table

        rows = [(field.name, field.type, field.details) for field in self]
        rules = [f"{'Warns unless' if rule.warns else 'Rule:'} {rule.rule}" for rule in self.rules]
        return html_table(prefix + self._title, ("column", "type", "details"), rows, rules)

    @property
    def _title(self) -> str:
        return f"Entity with key {listing(self.key)}" if self.key else "Entity"

    @override
    def __repr__(self) -> str:
        width = max((len(repr(name)) for name in self.names), default=0)
        lines = [self._title, *(f"  {f.name!r:{width}}  {f.type} {f.details}".rstrip() for f in self)]
        return "\n".join([*lines, *(f"  {'warns unless' if r.warns else 'rule'} {r.rule!r}" for r in self.rules)])
