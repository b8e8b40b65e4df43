"""What the manual says that a job does, in plain Python: one file at a time, and one row at a time.

It shares no code with rowmill. It never compares bytes, since it is told which export each file holds.
"""

from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count

from simulation.feed import GARBAGE, Export, Name, Row
from simulation.jobs import DECLARED

_runs = count()


class Refused(Exception):
    """The whole run fails, and changes nothing."""


class BadFile(Refused):
    """It fails for the fault of one file."""


@dataclass(eq=False)
class Entry:
    """Some rows of one export that were loaded together."""

    export: Export
    name: Name
    start: int
    end: int
    edition: int
    run: int = 0
    replays: "Entry | None" = None
    lacking: frozenset = frozenset()
    has_rows: bool = False
    overwrote: bool = False
    is_replaced: bool = False


@dataclass(eq=False)
class Stored:
    cells: dict
    entry: Entry
    index: int
    items: dict = field(default_factory=dict)
    """The rows of the child table, by position."""


@dataclass(eq=False)
class Reject:
    row: Row
    entry: Entry
    index: int
    position: int = 0
    """Of a child's item."""
    known: dict = field(default_factory=dict)
    """The cells that could be read when it was rejected."""
    parent: "Stored | None" = None


@dataclass
class Table:
    exists: bool = False
    columns: set = field(default_factory=set)
    is_wide: bool = False
    """Whether `v` has become a DOUBLE."""
    rows: list = field(default_factory=list)
    closed: list = field(default_factory=list)
    """Under `keep_history`, the cells of each earlier version."""
    rejects: list = field(default_factory=list)
    entries: list = field(default_factory=list)
    seen: list = field(default_factory=list)
    """Each Name at which the job has met an export, with the length, and the entry that had those rows."""
    slices: list = field(default_factory=list)
    """For each run that replaced slices: its number, those slices, and the exports that it had among its inputs."""
    superseded: set = field(default_factory=set)
    counts: Counter = field(default_factory=Counter)
    bad: set = field(default_factory=set)

    def loaded(self, export):
        return max((entry.end for entry in self.entries if entry.export is export), default=0)

    def find(self, id):
        return next((stored for stored in self.rows if stored.cells["id"] == id), None)

    def age(self, entry):
        return self.entries.index(entry.replays or entry)

    def last_seen(self, name):
        return next(((export, length) for at, export, length, _ in reversed(self.seen) if at == name), (None, 0))

    def delete(self, rows, by):
        self.rows = [stored for stored in self.rows if stored not in rows]
        self.rejects = [reject for reject in self.rejects if reject.parent not in rows]
        self.counts["deleted"] += len(rows)
        by.overwrote |= bool(rows)

    def outdate(self, is_outdated):
        before, self.rejects = self.rejects, [r for r in self.rejects if r.parent or not is_outdated(r)]
        return len(before) > len(self.rejects)


def values_of(cells):
    return {name: value for name, value in cells.items() if value is not None}


def is_fraction(value):
    return isinstance(value, float)


class Model:
    def __init__(self, job):
        self.job, self.tables = job, {"shops": Table(), "sales": Table()}

    def after(self, action, *arguments):
        """The model once the action is done. Raises Refused."""
        model = deepcopy(self)
        model.run = next(_runs)
        for table in model.tables.values():
            table.counts, table.bad = Counter(), set()
        action(model, *arguments)
        shops = {None, *(stored.cells["id"] for stored in model.tables["shops"].rows)}
        if self.job.references and any(stored.cells["shop"] not in shops for stored in model.tables["sales"].rows):
            raise Refused("a stored row would lose its parent")
        return model

    # A night.

    def night(self, files, tables=None):
        for name in tables or self.job.tables:
            own = {at: content for at, content in sorted(files.items()) if at.table == name}
            bad = set()
            while True:
                table = deepcopy(self.tables[name]) if self.job.mode != "replace" else self._emptied(name)
                try:
                    self._load(table, own, bad)
                    break
                except BadFile as fault:
                    if not self.job.skip_bad_files or self.job.delete_missing or self.job.mode == "replace":
                        raise
                    bad |= set(fault.args[1:])
            if bad and self.job.replace_by and table.counts["deleted"]:
                raise Refused("a bad file may hold part of a slice")
            table.bad, self.tables[name] = bad, table

    def _emptied(self, name):
        return Table(counts=Counter(deleted=len(self.tables[name].rows)))

    def _load(self, table, files, bad):
        job, before = self.job, {stored: stored.cells for stored in table.rows}
        for name, (export, length) in files.items():
            if name.is_rotated and (loaded := table.loaded(export)) and table.last_seen(name)[0] is not export:
                table.seen.append((name, export, min(length, loaded), self._holder(table, export, 1)))
        if job.delete_missing:
            pieces = self._snapshot(table, files)
        else:
            pieces = [*self._old_pieces(table, files, bad), *self._new_pieces(table, files, bad)]
        sorted_out = [(entry, *self._sort_out(table, entry, self._rows_of(entry))) for entry, _ in pieces]
        for entry, earlier in pieces:
            self._make_way(table, entry, earlier)
        slices = {cells["day"] for _, sound, _ in sorted_out for _, cells in sound} if job.replace_by else set()
        if slices:
            self._replace_slices(table, files, slices, pieces, sorted_out)
        for entry, sound, faulty in sorted_out:
            self._write(table, entry, sound, faulty)
        for entry, earlier in pieces:
            if earlier and job.replace_changed and not entry.has_rows:
                raise BadFile("a correction has no rows", *self._names(files, entry))
        if job.delete_missing and pieces:
            self._delete_missing(table, sorted_out)
        if job.merges:
            self._sum_up_merge(table, before)
        for name, (export, length) in files.items():
            if name not in bad and (holder := self._holder(table, export, length)):
                table.seen.append((name, export, length, holder))
        table.exists |= bool(pieces)

    def _sum_up_merge(self, table, before):
        """What counts is how each row differs at the end of the run. `before` has the cells of the stored ones."""
        written = [stored for stored in table.rows if stored.entry.run == self.run]
        changed = [each for each in written if each in before and values_of(each.cells) != values_of(before[each])]
        gone, inserted = (
            [each for each in before if each not in table.rows],
            sum(each not in before for each in written),
        )
        table.counts["deleted"], table.counts["inserted"] = len(gone), inserted
        table.counts.update(updated=len(changed), unchanged=len(written) - inserted - len(changed))
        table.closed += [before[stored] for stored in (*gone, *changed) if self.job.keep_history]

    @staticmethod
    def _holder(table, export, length):
        return next((entry for entry in table.entries if entry.export is export and entry.end >= length), None)

    @staticmethod
    def _names(files, entry):
        return [name for name, (export, _) in files.items() if export is entry.export]

    def _entry(self, export, name, start, end, **more):
        return Entry(export, name, start, end, self.job.edition, self.run, **more)

    @staticmethod
    def _rows_of(entry):
        return list(enumerate(entry.export.rows))[entry.start : entry.end]

    def _snapshot(self, table, files):
        loaded = {(entry.name, entry.export, entry.end) for entry in table.entries}
        stale = [
            n
            for n, content in files.items()
            if n.copy and (n._replace(copy=0), *content) in loaded and n._replace(copy=0) in files
        ]
        files = {name: content for name, content in files.items() if name not in stale}
        longest = {max(self._names(files, content), key=lambda name: files[name].length) for content in files.values()}
        files = {name: content for name, content in files.items() if name in longest}
        last = [(e.name, e.export, e.end, e.edition) for e in table.entries if e.run == table.entries[-1].run]
        if last == [(name, *content, self.job.edition) for name, content in files.items()]:
            return []
        table.outdate(lambda _: True)
        return [(self._entry(export, name, 0, length), None) for name, (export, length) in files.items()]

    def _old_pieces(self, table, files, bad):
        """An edited merge reads again, in their order, all the entries from the first that is out of date."""
        if not self.job.merges or self.job.new_only:
            return []
        latest = {}
        for entry in table.entries:
            span = entry if entry.replays else (entry.export, entry.end)
            latest.pop(span, None)
            latest[span] = entry
        pieces = []
        for entry in latest.values():
            found = sorted(
                (-n, name) for name, (export, n) in files.items() if export is entry.export and n >= entry.end
            )
            if found and not entry.replays and (pieces or entry.edition != self.job.edition):
                if self.job.keep_history:
                    raise Refused("old rows would become new versions")
                if found[0][1] in bad:
                    raise Refused("a file that must be merged again is bad")
                pieces.append((self._entry(entry.export, found[0][1], entry.start, entry.end), None))
                table.outdate(lambda reject, e=entry: reject.entry is e)
            elif pieces and entry.has_rows and not self.job.keep_stored:
                raise Refused("the file of a later entry is gone")
        return pieces

    def _new_pieces(self, table, files, bad):
        """Each with the export that it corrects."""
        job, pieces = self.job, []
        for export in dict.fromkeys(content.export for content in files.values()):
            loaded = table.loaded(export)
            names = [name for name, content in files.items() if content.export is export and content.length > loaded]
            earlier, length = next(filter(any, (self._corrected(table, files, name) for name in names)), (None, 0))
            if earlier and not bad.issuperset(names):
                if not (job.replace_changed or job.replace_by):
                    raise BadFile("it has changed", *names)
                longest = max((n for at, (each, n) in files.items() if each is earlier and at not in bad), default=0)
                if longest > table.loaded(earlier) or (job.replace_changed and length < table.loaded(earlier)):
                    raise BadFile("a longer copy has added to its earlier version", *names)
                if bad.intersection(names):
                    raise BadFile("it is a copy of a bad correction", *names)
            if sound := [name for name in names if name not in bad]:
                name = max(sound, key=lambda name: files[name].length)
                entry = self._entry(export, name, 0 if job.replace_by else loaded, files[name].length)
                pieces.append((entry, earlier))
        is_rotated = {e: e.name.is_rotated and bool(table.loaded(e.export)) for e, _ in pieces}
        return sorted(pieces, key=lambda piece: (not is_rotated[piece[0]], piece[0].name))

    def _corrected(self, table, files, name):
        earlier, length = table.last_seen(name)
        was_rotated = any(at.is_rotated and at != name and export is earlier for at, export, _, _ in table.seen)
        is_change = earlier not in (None, files[name].export) and not was_rotated and not self.job.merges
        return (earlier, length) if is_change else (None, 0)

    def _make_way(self, table, entry, earlier):
        if earlier and self.job.replace_changed:
            table.delete([stored for stored in table.rows if stored.entry.export is earlier], entry)
            for each in table.entries:
                each.is_replaced |= each.export is earlier
        if earlier:
            table.outdate(lambda reject: reject.entry.export is earlier)
            table.superseded.add(earlier)

    def _replace_slices(self, table, files, slices, pieces, sorted_out):
        """The files that are still there give their rows in those slices again."""
        present = {export for export, length in files.values() if length >= table.loaded(export) > 0}
        present -= table.superseded
        again = present - {entry.export for entry, _ in pieces}
        gone = [stored for stored in table.rows if stored.cells["day"] in slices]
        table.delete(gone, pieces[0][0])
        pieces[0][0].overwrote |= table.outdate(
            lambda reject: reject.entry.export not in present and reject.known.get("day", GARBAGE) in slices
        )
        table.slices.append((self.run, slices, present))
        for name, (export, length) in files.items():
            if export in again and length == table.loaded(export):
                again.remove(export)
                entry = self._entry(export, name, 0, length)
                indexes = {stored.index for stored in gone if stored.entry.export is export}
                if indexes:
                    indexes |= {
                        r.index for r in table.rejects if r.entry.export is export and r.known.get("day") in slices
                    }
                    rows = [(index, row) for index, row in self._rows_of(entry) if index in indexes]
                    sorted_out.append((entry, *self._sort_out(table, entry, rows)))
        loading = {(entry.export, index) for entry, sound, _ in sorted_out for index, _ in sound}
        table.outdate(lambda reject: (reject.entry.export, reject.index) in loading)
        # A line that waits in the rejects file, or whose mended row is still stored, is not rejected twice.
        placed = {(each.entry.export, each.index) for each in (*table.rejects, *table.rows)}
        for entry, _, faulty in sorted_out:
            faulty[:] = [(index, row) for index, row in faulty if (entry.export, index) not in placed]

    def _delete_missing(self, table, sorted_out):
        rejected = [self._readable(table, row) for _, _, faulty in sorted_out for _, row in faulty]
        if any("id" not in cells or (self.job.latest_by and "ts" not in cells) for cells in rejected):
            raise Refused("the key of a rejected row cannot be read")
        keys = {cells["id"] for _, sound, _ in sorted_out for _, cells in sound}
        if not keys:
            raise Refused("the snapshot has no rows")
        keys |= {cells["id"] for cells in rejected}
        table.delete([stored for stored in table.rows if stored.cells["id"] not in keys], sorted_out[-1][0])

    # The rows of one entry.

    def _is_strict(self, table):
        """Whether a fraction is a fault."""
        return self.job.entity or (table.exists and not self.job.evolve)

    def _readable(self, table, row):
        cells = {} if row.is_malformed else {name: value for name, value in row.cells.items() if value != GARBAGE}
        return {n: v for n, v in cells.items() if not (is_fraction(v) and self._is_strict(table) and not table.is_wide)}

    def _sort_out(self, table, entry, rows):
        """The sound rows as cells, and the faulty ones."""
        job, sound, faulty = self.job, [], []
        columns = {name: "note" if job.entity and name == "remark" else name for name in entry.export.columns}
        known = {*DECLARED, "v", "shop", "note"} if job.entity else table.columns
        if self._is_strict(table) and not job.evolve and not known.issuperset(set(columns.values()) - {"items"}):
            raise BadFile("it has a new column", entry.name)
        table.columns |= {*columns.values(), *"w" * job.steps, *["note"] * job.entity} - {"items"}
        is_referring = job.references and entry.name.table == "sales"
        shops = {None, *(stored.cells["id"] for stored in self.tables["shops"].rows)}
        for index, row in rows:
            table.counts["read"] += 1
            readable = self._readable(table, row)
            if job.steps and readable.get("ts") == 0:
                table.counts["filtered"] += 1
            elif len(readable) < len(row.cells) or (
                is_referring and readable["shop"] not in shops and not self._is_marker(readable)
            ):
                faulty.append((index, row))
            else:
                cells = {new: row.cells[old] for old, new in columns.items()}
                sound.append((index, cells | ({"w": cells["n"] + job.edition} if job.steps else {})))
        return sound, faulty

    def _write(self, table, entry, sound, faulty):
        """Gives the indexes of the rows that were rejected."""
        job, faulty, keys = self.job, list(faulty), set()
        table.entries.append(entry)
        own = {"note" if job.entity and name == "remark" else name for name in entry.export.columns}
        entry.lacking = frozenset(() if job.whole_rows else table.columns - own - {"w"})
        for index, cells in sound:
            repeats = cells["id"] in keys and not job.latest_by if job.merges else job.key and table.find(cells["id"])
            if repeats:
                faulty.append((index, None))
                continue
            keys.add(cells["id"])
            self._put(table, entry, index, cells)
        for index, row in faulty:
            if not job.rejects:
                raise BadFile("it has a faulty row", entry.name)
            table.counts["rejected"] += 1
            if not entry.replays:
                row = row or entry.export.rows[index]
                table.rejects.append(Reject(row, entry, index, known=self._readable(table, row)))
        return [index for index, _ in faulty]

    def _put(self, table, entry, index, cells):
        job, items = self.job, cells.pop("items", None)
        table.counts["written"] += 1
        table.is_wide |= is_fraction(cells["v"])
        entry.has_rows = True
        if job.merges and not job.keep_stored:
            entry.overwrote |= table.outdate(lambda reject: self._beats(table, entry, cells, reject))
        stored = table.find(cells["id"]) if job.merges else None
        if self._is_marker(cells):
            table.delete([stored] if stored else [], entry)
            return
        items = [] if items is None and job.whole_rows else items
        if stored and (job.keep_stored or (job.latest_by and stored.cells["ts"] > cells["ts"])):
            return
        if stored:
            entry.overwrote |= stored.entry is not entry
            stored.cells, stored.entry, stored.index = ({} if job.whole_rows else stored.cells) | cells, entry, index
        else:
            table.rows.append(stored := Stored(cells, entry, index))
            table.counts["inserted"] += not job.merges
        if items is not None:
            self._put_items(table, stored, items)

    def _beats(self, table, entry, cells, reject):
        is_later = table.age(reject.entry) < table.age(entry)
        has_won = not self.job.latest_by or reject.known.get("ts", cells["ts"] + 1) <= cells["ts"]
        covers = entry.lacking <= reject.entry.lacking or self._is_marker(cells)
        return is_later and has_won and covers and reject.known.get("id") == cells["id"]

    def _is_marker(self, cells):
        return self.job.delete_when and cells["day"] == 3 and cells["id"] < 1000

    def _put_items(self, table, stored, items):
        table.rejects = [reject for reject in table.rejects if reject.parent is not stored]
        stored.items = {}
        for position, item in enumerate(items, 1):
            if not is_fraction(item["q"]) or self.job.evolve:
                stored.items[position] = item["q"]
            elif self.job.rejects:
                table.rejects.append(Reject(Row(item), stored.entry, stored.index, position, parent=stored))
            else:
                raise BadFile("it has a faulty item", stored.entry.name)

    # Replay and undo.

    def replay(self):
        table = self.tables["sales"]
        waiting = [reject for reject in table.rejects if not reject.parent]
        before = {stored: stored.cells for stored in table.rows}
        batches = [(e, [r for r in waiting if r.entry is e and not self._is_stale(table, r)]) for e in table.entries]
        for source, rejects in batches:
            if rejects:
                entry = self._entry(source.export, source.name, 0, 0, replays=source)
                rejects.sort(key=lambda reject: reject.index)
                failed = self._write(table, entry, *self._sort_out(table, entry, [(r.index, r.row) for r in rejects]))
                table.rejects = [reject for reject in table.rejects if reject not in rejects or reject.index in failed]
                if len(failed) == len(rejects):
                    table.entries.remove(entry)
        if self.job.merges:
            self._sum_up_merge(table, before)

    def _is_stale(self, table, reject):
        """Only once a row is mended can its key or slice be compared with those of later loads."""
        job, cells = self.job, self._readable(table, reject.row)
        if len(cells) < len(reject.row.cells) or (job.steps and cells["ts"] == 0):
            return False
        later = [(days, present) for run, days, present in table.slices if run > reject.entry.run]
        is_outdated = any(cells["day"] in days and reject.entry.export not in present for days, present in later)
        stored = table.find(cells["id"]) if job.merges and not job.keep_stored else None
        names = ["id", *["ts"] * job.latest_by]
        known = (each.known for each in table.rejects if each.entry is reject.entry and not each.parent)
        is_known = any(all(each.get(name) == cells[name] for name in names) for each in known)
        newer = [entry for entry in table.entries if entry.has_rows and table.age(entry) > table.age(reject.entry)]
        partial = [entry for entry in newer if not entry.lacking <= reject.entry.lacking]
        if job.delete_when and not stored and newer and (partial or not is_known):
            return True
        if stored and (partial or not is_known) and not (job.latest_by and stored.cells["ts"] != cells["ts"]):
            if stored.entry in partial if job.tracks else newer:
                return True
            is_outdated = stored.entry in newer
        if is_outdated:
            table.rejects.remove(reject)
        return is_outdated

    def replay_items(self):
        table = self.tables["sales"]
        for reject in [reject for reject in table.rejects if reject.parent and not is_fraction(reject.row.cells["q"])]:
            reject.parent.items[reject.position] = reject.row.cells["q"]
            table.rejects.remove(reject)

    def undo(self, export=None):
        """Of the last run, or of all that came from an export."""
        table = self.tables["sales"]
        standing = [entry for entry in table.entries if not entry.is_replaced]
        going = [e for e in standing if (e.export is export if export else e.run == standing[-1].run)]
        if not going or self.job.keep_history:
            raise Refused("there is nothing to undo")
        if any(e.overwrote or (e.has_rows and not self.job.tracks) for e in going):
            raise Refused("its rows cannot be taken out")
        if any(entry.replays not in (None, *going) for entry in going):
            raise Refused("the rejects that it replayed would be lost")
        table.delete([stored for stored in table.rows if stored.entry in going], going[0])
        table.outdate(lambda reject: reject.entry in going)
        table.entries = [entry for entry in table.entries if entry not in going]
        table.seen = [each for each in table.seen if each[-1] not in going]
        table.slices = [each for each in table.slices if any(entry.run == each[0] for entry in table.entries)]
        if self.job.replace_by and not self.job.replace_changed:
            table.superseded -= {self._superseded_by(table, entry) for entry in going}

    @staticmethod
    def _superseded_by(table, entry):
        return table.last_seen(entry.name._replace(copy=0))[0]
