"""What a supplier drops into a folder. The files know what they truly are: which export, and how much of it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

GARBAGE = "oops"


@dataclass(frozen=True)
class Row:
    cells: dict
    is_malformed: bool = False
    mended: dict | None = None
    """The cells that were meant."""

    def text(self, columns, suffix):
        if suffix == ".jsonl":
            return json.dumps({name: self.cells[name] for name in columns})[: -1 if self.is_malformed else None]
        cells = ["" if self.cells[name] is None else str(self.cells[name]) for name in columns]
        return ",".join(cells + ["9"] * self.is_malformed)


@dataclass(eq=False)
class Export:
    """One version of some data, which only ever grows."""

    table: str
    columns: tuple
    rows: list
    is_closed: bool = False
    """It has been corrected or rotated, so nobody adds to it."""
    was_copied: bool = False

    def __deepcopy__(self, _):
        return self


class Name(NamedTuple):
    """`b.csv`, its copy `b (2).csv`, or `b.1.csv`, as which it was rotated. They sort as their files are read."""

    table: str
    stem: str
    rotation: float = float("inf")
    copy: int = 0

    @property
    def is_rotated(self):
        return self.rotation != float("inf")


class Content(NamedTuple):
    export: Export
    length: int


@dataclass
class Feed:
    suffix: str
    files: dict = field(default_factory=dict)
    """The Content at each Name."""

    def path(self, name):
        marks = f".{name.rotation}" * name.is_rotated + f" ({name.copy})" * bool(name.copy)
        return f"in/{'sales/' * (name.table == 'sales')}{name.stem}{marks}{self.suffix}"

    def line(self, index):
        return index + (1 if self.suffix == ".jsonl" else 2)

    def put(self, name, export, length=None):
        self.files[name] = Content(export, length := length or len(export.rows))
        export.was_copied |= bool(name.copy)
        lines = [",".join(export.columns)] * (self.suffix == ".csv")
        lines += [row.text(export.columns, self.suffix) for row in export.rows[:length]]
        Path(self.path(name)).parent.mkdir(parents=True, exist_ok=True)
        Path(self.path(name)).write_text("".join(line + "\n" for line in lines))

    def rename(self, name, new):
        self.files[new] = self.files.pop(name)
        Path(self.path(name)).rename(self.path(new))

    def remove(self, name):
        del self.files[name]
        Path(self.path(name)).unlink()

    def names_of(self, export):
        return [name for name, content in self.files.items() if content.export is export]
