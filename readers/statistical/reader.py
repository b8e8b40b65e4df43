"""Read the data files of SPSS, Stata and SAS, through pyreadstat."""

from collections.abc import Iterator
from itertools import count
from typing import Any, ClassVar

import attrs
import numpy as np
import pyarrow as pa

from rowmill.readers.files.content import Content
from rowmill.readers.files.file import File, reading, require_for
from rowmill.readers.partitions import Loaded, Partition, RawBatch
from rowmill.readers.reader import FileReader, NamedReader
from rowmill.readers.statistical.moments import clock_of
from rowmill.readers.statistical.transport import Member, members_of
from rowmill.schema import arrays
from rowmill.schema.advice import option
from rowmill.schema.casting import EXACT_IN_DOUBLE
from rowmill.schema.entity import MAX_COLUMNS, Field
from rowmill.schema.errors import OptionError, ReadError, listing, quote, suggest
from rowmill.schema.options.declaring import about
from rowmill.schema.overriding import override
from rowmill.schema.parsing.column import Kind

_PROGRAMS = {"sav": "SPSS", "por": "SPSS", "dta": "Stata", "sas7bdat": "SAS", "xport": "SAS"}
_BYTES_PER_CELL = 4


@attrs.frozen(slots=False)
class StatisticalReader(FileReader):
    """Reads SPSS, Stata and SAS data. Variable labels become descriptions, and codes keep their values."""

    suffixes: ClassVar[tuple[str, ...]] = (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt")

    encoding: str | None = attrs.field(
        default=None, kw_only=True, metadata=about("The encoding, if it is not the one that the file states.")
    )
    member: str | None = attrs.field(
        default=None, kw_only=True, metadata=about("The data set of a SAS transport file. The default is the first.")
    )

    @property
    @override
    def part(self) -> str:
        return (self.member or "").upper()

    @override
    def _tables_in(self, whole: NamedReader, file: File, notices: list[str]) -> list[NamedReader]:
        """Each member of a transport file that has several."""
        content = Content(file)
        if self.member or _format_of(content) != "xport" or len(members := members_of(content)) == 1:
            return [whole]
        return [
            NamedReader(name, attrs.evolve(self, path=[file], member=name), f"{file.name}, member {name}", whole.file)
            for name, *_ in members
        ]

    def _chosen(self, members: list[Member], source: str) -> tuple[Member | None, list[str]]:
        """The member to read, and a notice of the others if none was named."""
        names = [each.name for each in members]
        if self.member:
            if named := [each for each in members if each.name.upper() == self.part]:
                return named[0], []
            advice = suggest(self.member, names) if names else "Only a SAS transport file has members."
            raise OptionError(f"{source}: there is no member {self.member!r}. {advice}")
        if len(members) < 2:
            return next(iter(members), None), []
        return members[0], [
            f"read the member {names[0]!r}, and not {listing(names[1:])}. Choose another as in "
            f"{option(member=names[1])}, or make a table of each with `each=True`."
        ]

    @override
    def partitions(self, file: File) -> Iterator[Partition]:
        content = Content(file)
        member, notices = self._chosen(members_of(content) if _format_of(content) == "xport" else [], file.name)
        data = _DataFile(member.alone(content) if member else content, self.encoding)
        header = data.read(metadataonly=True)[1]
        if member:
            member.require_whole(content, sum(header.variable_storage_width.values()))
        known = header.column_names
        names = [known[position] for position in self.picked(known, file.name)]
        if len(names) > MAX_COLUMNS:
            raise ReadError(f"{file.name}: has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
        step = max(self.partition_bytes // _BYTES_PER_CELL // max(len(names), 1), 1)
        for first_row in count(0, step):
            columns, header = data.read(usecols=names, row_offset=first_row, row_limit=step)
            batch = data.batch({name: columns[name] for name in names}, header, first_row)
            del columns
            batch.notices = [*notices, *batch.notices]
            # The ledger knows the member by this, if a later load names it.
            batch.sheet = member.name.upper() if member and not self.member else ""
            if batch.table.num_rows or not first_row:
                yield Loaded(batch)
            if batch.table.num_rows < step or first_row + step == data.rows:
                return


class _DataFile:
    def __init__(self, content: Content, encoding: str | None) -> None:
        self._library = require_for(content.name, "pyreadstat", "statistical")
        self._content, self._format = content, _format_of(content)
        self._program = _PROGRAMS[self._format]
        self._options: dict[str, Any] = {"output_format": "dict", "disable_datetime_conversion": True}
        if self._format != "por":
            self._options["encoding"] = encoding
        if self._format not in ("por", "xport"):
            self._options["user_missing"] = True
        self.rows: int | None = None

    def read(self, **options: Any) -> tuple[dict[str, Any], Any]:
        name, library = self._content.name, self._library
        with reading(name, f"{self._program} data", library.PyreadstatError, library.ReadstatError):
            try:
                with self._content.open() as stream:
                    found = getattr(library, f"read_{self._format}")(stream, **self._options, **options)
            except (UnicodeError, library.ReadstatError) as error:
                if not isinstance(error, UnicodeError) and "encoding" not in str(error):
                    raise
                raise ReadError(f"{name}: its text cannot be decoded. Use `encoding=NAME`, such as cp1252.") from error
        if options.get("metadataonly"):
            self.rows = found[1].number_rows
        return found[0], found[1]

    def batch(self, columns: dict[str, Any], header: Any, first_row: int) -> RawBatch:
        values, kinds, fields, tallies = {}, {}, {}, {}
        for name, cells in columns.items():
            if header.readstat_variable_types[name] == "string":
                # Only SPSS tells a blank string from a missing one.
                values[name] = arrays.strings(cells if self._program == "SPSS" else [cell or None for cell in cells])
            else:
                if lettered := name in header.missing_user_values and sum(isinstance(cell, str) for cell in cells):
                    tallies[f"missing values with a letter, such as .a, are read as null ({{}} in {name})."] = lettered
                    cells = [None if isinstance(cell, str) else cell for cell in cells]
                values[name], kinds[name] = self._numbers(name, np.array(cells, np.float64), header)
            if label := header.column_names_to_labels.get(name):
                fields[name] = Field(name, values[name].type, description=label)
        notices = []
        if coded := [name for name in columns if name in header.variable_value_labels]:
            notices.append(f"the codes of {listing(coded)} keep their values, and their value labels are not loaded.")
        if missing := [name for name in columns if name in header.missing_ranges]:
            notices.append(
                f"codes that {listing(missing)} declare as missing are kept. To drop them, use `nulls=[A, B]`."
            )
        table = pa.Table.from_arrays(list(values.values()), list(values))
        return RawBatch(table=table, kinds=kinds, fields=fields, notices=notices, tallies=tallies, first_row=first_row)

    def _numbers(self, name: str, numbers: arrays.Numbers, header: Any) -> tuple[pa.Array, Kind]:
        valid, display = ~np.isnan(numbers), header.original_variable_types.get(name) or ""
        if clock := clock_of(self._program, display):
            if (moments := clock.array(numbers, valid)) is None:
                raise ReadError(
                    f"{self._content.name}, column {quote(name)}: its format is {display}, but it has a number that is "
                    "no time in the years 1 to 9999. Leave it out with `columns=[A, B]`, or change its format."
                )
            return moments, Kind.TYPED
        if header.readstat_variable_types[name] == "float":
            return arrays.from_numpy(numbers.astype(np.float32), valid=valid), Kind.TYPED
        numbers[~valid] = 0
        is_whole = (np.abs(numbers) < EXACT_IN_DOUBLE).all() and (numbers == np.trunc(numbers)).all()
        return arrays.from_numpy(numbers.astype(np.int64) if is_whole else numbers, valid=valid), Kind.NUMERAL


def _format_of(content: Content) -> str:
    """By the first bytes, which serve a pipe too. Portable SPSS files and those of older Statas have no mark."""
    head, suffix = content.read(0, 128).to_pybytes(), content.file.suffix
    if head.startswith((b"$FL2", b"$FL3")) or suffix in (".sav", ".zsav"):
        return "sav"
    if head.startswith(b"HEADER RECORD") or suffix == ".xpt":
        return "xport"
    if b"SAS FILE" in head or suffix == ".sas7bdat":
        return "sas7bdat"
    return "por" if b"SPSS PORT FILE" in head or suffix == ".por" else "dta"
