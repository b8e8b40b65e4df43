"""Command-line flags made from the options of readers, writers and the run, so that each is defined once."""

from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

import attrs
import click

from rowmill.cli.messages import verbose_flag
from rowmill.pipeline.settings import Settings
from rowmill.readers.registry import format_marked, formats
from rowmill.schema.advice import SINGULAR_FLAGS
from rowmill.schema.options.declaring import choices_of, option_names
from rowmill.schema.options.synonyms import synonym_advice
from rowmill.schema.overriding import override
from rowmill.stores.store import PLACE_OPTIONS, StoreWriter

READING, WRITING, RUNNING = "Reading", "Writing", "Running"
FINDING = "Finding the table"
"""The few options of writers that say where a stored table is."""
_PYTHON_ONLY = {"path", "connection", "temporary"}


def _classes(sections: tuple[str, ...], words: list[str]) -> Iterator[tuple[str, type]]:
    """The likeliest first, since each must be imported to be asked."""
    if RUNNING in sections:
        yield RUNNING, Settings
    if WRITING in sections:
        yield WRITING, StoreWriter
    readers = (format.load("reader") for format in formats("reader")) if READING in sections else iter(())
    yield from ((READING, cls) for cls in islice(readers, 1))
    for section in {WRITING, FINDING}.intersection(sections):
        named = (format_marked(Path(word).suffix, "writer") for word in reversed(words) if not word.startswith("-"))
        yield from ((section, format.load("writer")) for format in named if format)
        yield from ((section, format.load("writer")) for format in formats("writer") if format.name != "console")
    yield from ((READING, cls) for cls in readers)


def _several(_: Any, __: Any, values: tuple[str, ...]) -> list[str] | None:
    """Given once, a list is split at commas. Given more than once, each value is taken whole."""
    return (values[0].split(",") if len(values) == 1 else list(values)) or None


def _pairs(_: Any, __: Any, values: tuple[str, ...], split: Any = str.rpartition) -> dict[str, str] | None:
    """A column's name may hold an equals sign, so the last one ends it."""
    if not all("=" in value for value in values):
        raise click.BadParameter("write it as NAME=VALUE.")
    pairs: dict[str, str] = {}
    for name, _, value in (split(pair, "=") for pair in values):
        if pairs.setdefault(name, value) != value:
            raise click.BadParameter(f"{name!r} is given two different values. Keep one.")
    return pairs or None


def free_pairs(_: Any, __: Any, values: tuple[str, ...]) -> dict[str, str] | None:
    """Here it is the value that may hold an equals sign, as a token or an expression does."""
    return _pairs(_, __, values, str.partition)


def _spelled(name: str) -> str:
    return "--" + name.replace("_", "-")


class Flag(click.Option):
    section = ""


def _flag(field: Any, section: str, prefix: str = "") -> Flag:
    name, kinds = prefix + field.alias, get_args(field.type) if isinstance(field.type, UnionType) else (field.type,)
    spellings = [*([SINGULAR_FLAGS[name]] if name in SINGULAR_FLAGS else []), _spelled(name)]
    choices = choices_of(field)
    how: dict[str, Any] = {
        "metavar": "|".join(choices) if choices else "FILE" if field.metadata.get("path") else "TEXT"
    }
    if bool in kinds:
        spellings, how = (
            [spellings[0] + ("" if field.default is False else f"/{_spelled('no_' + name)}")],
            {"is_flag": True},
        )
    elif get_origin(kinds[0]) is tuple:
        how = {"multiple": True, "callback": _several, "metavar": "A,B"}
    elif get_origin(kinds[0]) in (Mapping, dict):
        callback = free_pairs if field.metadata.get("secret") else _pairs
        how = {"multiple": True, "callback": callback, "metavar": "NAME=VALUE"}
    elif kinds[0] is int:
        how = {"type": int, "metavar": "N"}
    flag = Flag([*spellings, name], default=None, help=field.metadata.get("help"), hidden=bool(prefix), **how)
    flag.section = section
    return flag


class Command(click.Command):
    """Has a flag for every option in its `sections`, made only when the command line or --help needs it."""

    def __init__(
        self,
        *arguments: Any,
        sections: tuple[str, ...] = (),
        examples: tuple[str, ...] = (),
        without: tuple[str, ...] = (),
        **keywords: Any,
    ) -> None:
        super().__init__(*arguments, **keywords)
        only_reads = READING in sections and WRITING not in sections
        self._without = {*_PYTHON_ONLY, *without, *["dry_run"] * only_reads}
        self._own, self._sections, self._examples = [*self.params, verbose_flag()], sections, examples

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        self.params = list(self._own)
        unknown = {word.partition("=")[0] for word in args if word.startswith("--") or word == "-h"}
        classes = _classes(self._sections, args)
        while unknown := unknown.difference(*(flag.opts + flag.secondary_opts for flag in self.params)):
            if (found := next(classes, None)) is None:
                break
            self._add_flags(*found, unknown)
        try:
            self._refuse_repeats(ctx, args)
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if advice := synonym_advice(error.option_name):
                raise click.UsageError(f"there is no option {error.option_name}. {advice}", ctx) from None
            raise
        except click.MissingParameter as error:
            # Click gives a lone word to the last argument, and then misses the first.
            arguments = [each for each in self.params if isinstance(each, click.Argument)]
            if error.param in arguments[:-1] and error.param.nargs == -1:
                names = " and ".join(each.make_metavar(ctx).rstrip(".") for each in arguments)
                raise click.UsageError(f"give both {names}.", ctx) from None
            raise

    def _refuse_repeats(self, ctx: click.Context, args: list[str]) -> None:
        """Click would keep the last value of an option. So the words are first parsed as if each took many."""
        single = [each for each in self.params if isinstance(each, click.Option) and not each.multiple]
        for option in single:
            option.multiple = True
        try:
            given, _, _ = self.make_parser(ctx).parse_args(list(args))
        finally:
            for option in single:
                option.multiple = False
        for option in single:
            if len(set(given.get(str(option.name), ()))) > 1:
                spelled = "/".join([max(option.opts, key=len), *option.secondary_opts])
                raise click.UsageError(f"{spelled} takes one value, and was given several. Keep one.", ctx)

    def _add_flags(self, section: str, cls: type, wanted: set[str]) -> None:
        taken = {flag.name for flag in self.params}
        prefix = {READING: "from_", WRITING: "to_"}.get(section) if WRITING in self._sections else None
        for field in attrs.fields(cls):
            if field.init and field.alias not in self._without and (section != FINDING or field.alias in PLACE_OPTIONS):
                if field.alias not in taken:
                    self.params.append(_flag(field, section))
                if prefix and prefix + field.alias not in taken and _spelled(prefix + field.alias) in wanted:
                    self.params.append(_flag(field, section, prefix))

    @override
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from rowmill.cli.help import heading_for, write_examples, write_groups

        owners = {
            section: {format.name: option_names(format.load(role)) for format in formats(role)}
            for section, role in ((READING, "reader"), (WRITING, "writer"))
            if section in self._sections
        }

        def heading(flag: click.Parameter) -> str:
            name, section = flag.name or "", getattr(flag, "section", "")
            return heading_for(name, section, [each for each, has in owners.get(section, {}).items() if name in has])

        if self._examples:
            write_examples(formatter, self._examples)
        flags = (flag for flag in self.get_params(ctx) if isinstance(flag, click.Option))
        write_groups(formatter, ((heading(flag), record) for flag in flags if (record := flag.get_help_record(ctx))))
