"""The things that happen to a drop folder between two nights."""

from itertools import count
from string import ascii_lowercase

from hypothesis import strategies as st
from simulation.feed import GARBAGE, Export, Name, Row
from simulation.jobs import DECLARED, sometimes

HEAD_OFFICE = 1000
"""The shop that is always there."""
SHOPS = Name("shops", "shops")
EVENTS = ("new", "grow", "copy", "correct", "rotate", "new", "grow", "resend", "correct", "remove", "rest")


class Supplier:
    def __init__(self, feed, job, draw):
        self.feed, self.job, self.draw = feed, job, draw
        self.may_widen = False
        """Until the tables are there, a fraction would only make the column a DOUBLE."""
        self._serials, self._marks, self._shops = count(100), count(1), HEAD_OFFICE
        self._stems = list(ascii_lowercase)

    def _one_of(self, values):
        return values[self.draw(st.integers(0, len(values) - 1))]

    def _sound(self, id, shop=HEAD_OFFICE, day=None, items=1):
        serial = next(self._serials)
        cells = {"id": id or serial, "day": day or self.draw(st.integers(1, 3)), "ts": self.draw(st.integers(1, 3))}
        cells |= {"n": serial, "v": serial, "shop": shop} | dict.fromkeys(("note", "remark", "extra"), f"x{serial}")
        return cells | {"items": [{"q": next(self._serials)} for _ in range(items)]}

    def _row(self, export, is_first=False):
        """An export starts with a sound row, as it could otherwise be read in more than one way."""
        if export.table == "shops":
            self._shops += 1
            return self._fitted(export, self._sound(self._shops))
        job = self.job
        id = self.draw(st.integers(1, 5)) if job.merges else None
        cells = self._sound(id, items=1 if is_first else self.draw(st.integers(0, 2)))
        twists = [None] * (3 if job.rejects else 15) + ["filtered", "fraction", "garbage", "garbage", "malformed"]
        twist = None if is_first else self._one_of(twists + ["orphan"] * job.references + ["item"] * job.children)
        if twist == "filtered":
            cells["ts"] = 0
        elif twist == "fraction" and self.may_widen:
            cells["v"] += 0.5
        elif twist == "item" and self.may_widen:
            cells["items"].append({"q": next(self._serials) + 0.5})
        elif twist == "orphan":
            cells |= {"id": next(self._serials), "shop": self._shops + 1}
        mended = self._fitted(export, cells).cells
        cells = mended | ({self._one_of(DECLARED): GARBAGE} if twist == "garbage" else {})
        if twist in ("garbage", "orphan") and job.rejects:
            # A row that is set aside must have no say in the type of `v`.
            others = [GARBAGE] * (twist == "garbage") + [cells["v"] + 0.5] * self.may_widen
            cells["v"] = self._one_of([cells["v"], *others])
        return Row(cells, twist == "malformed", mended)

    @staticmethod
    def _fitted(export, cells):
        return Row({name: cells[name] for name in export.columns})

    def _export(self, table):
        columns = [*DECLARED, "v", "shop", "note", *["items"] * self.job.children]
        change = (
            self._one_of([None] * (4 if self.job.evolve else 12) + ["extra", "remark", "note", "items"])
            if self.may_widen
            else None
        )
        if change in ("remark", "note", "items") and table == "sales":
            columns = [name for name in columns if name != change.replace("remark", "note")]
        if change in ("extra", "remark") and table == "sales":
            columns.append(change)
        export = Export(table, tuple(columns), [])
        if table == "shops":
            export.rows.append(self._fitted(export, self._sound(HEAD_OFFICE, day=9) | {"n": 0, "v": 0}))
        export.rows += [self._row(export, True), *self._some_rows(export, 0)]
        return export

    def _some_rows(self, export, least):
        return [self._row(export) for _ in range(self.draw(st.integers(least, 3)))]

    def _pick(self, is_fit):
        files = sorted(self.feed.files.items())
        names = [name for name, content in files if name.table in self.job.tables and is_fit(name, content)]
        return (name := self._one_of(names), *self.feed.files[name]) if names else (None, None, None)

    def open_shops(self):
        self.feed.put(SHOPS, self._export("shops"))

    def rest(self):
        """Nothing arrives."""

    def new(self):
        if self._stems:
            self._stems.remove(stem := self._one_of(self._stems))
            self.feed.put(Name("sales", stem), self._export("sales"))

    def grow(self):
        name, export, _ = self._pick(lambda name, content: not content.export.is_closed)
        if name:
            export.rows += self._some_rows(export, 1)
            self.feed.put(name, export)

    def copy(self):
        name, export, length = self._pick(lambda name, content: not (name.is_rotated or content.export.is_closed))
        if name:
            self.feed.put(name._replace(copy=next(self._marks)), export, length)

    def resend(self):
        """A file is written again with all that its export has by now."""
        name, export, length = self._pick(lambda name, content: not name.is_rotated)
        if name:
            self.feed.put(name, export, length if export.is_closed else None)

    def correct(self):
        name, export, _ = self._pick(lambda name, content: not (name.copy or name.is_rotated))
        if name and (name != SHOPS or len(self.feed.names_of(export)) == 1):
            export.is_closed, corrected = True, self._export(name.table)
            if corrected.columns == export.columns and self.draw(st.booleans()):
                corrected.rows += [row for row in export.rows[1:] if not row.is_malformed]
            self.feed.put(name, corrected)

    def rotate(self):
        def is_lone_log(name, content):
            others = [each for each in self.feed.files if each.stem == name.stem and each.copy]
            return name.table == "sales" and not (name.is_rotated or others or content.export.was_copied)

        name, export, _ = self._pick(is_lone_log)
        if name:
            if self.draw(st.booleans()):
                export.rows += self._some_rows(export, 1)
                self.feed.put(name, export)
            export.is_closed = True
            self.feed.rename(name, name._replace(rotation=next(self._marks)))
            if self.draw(sometimes(3, 4)):
                self.feed.put(name, self._export("sales"))

    def remove(self):
        name, _, _ = self._pick(lambda name, content: name.table == "sales")
        if sum(each.table == "sales" for each in self.feed.files) > 1:
            self.feed.remove(name)
