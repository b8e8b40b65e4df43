"""A database that changes between runs, and a job that copies it by a cursor. The model is a full merge in a dict."""

import json
import signal
import sqlite3
import tempfile
from contextlib import ExitStack, chdir, closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
from simulation.jobs import sometimes
from simulation.sites import in_order, site_in, tally, without_stamps
from simulation.stopper import CALLS, stopped

import rowmill

LOOKBACK = 2
EVENTS = ("insert", "insert", "update", "update", "delete", "late", "null", "alter", "rest")


@dataclass
class MirrorJob:
    mode: str
    lookback: bool = False
    delete_missing: bool = False
    delete_when: bool = False
    keep_history: bool = False
    whole_rows: bool = False
    track: bool = False
    rejects: bool = False
    filters: bool = False
    each: bool = False
    edition: int = 0

    def definition(self, place):
        output = place | {"mode": self.mode, "cursor": "at", "evolve": True}
        output |= {name: True for name in ("delete_missing", "keep_history", "whole_rows", "track") if vars(self)[name]}
        output |= ({"lookback": LOOKBACK} if self.lookback else {}) | (
            {"delete_when": "op == 1"} if self.delete_when else {}
        )
        steps = [{"filter": "op != 2"}] * self.filters + [{"derive": {"w": f"id + {self.edition}"}}]
        source = {"path": "app.sqlite"} | ({} if self.each else {"table": "sales"})
        extra = ({"each": True, "exclude": "log*"} if self.each else {}) | (
            {"rejects": "r.jsonl"} if self.rejects else {}
        )
        return {"input": source | {"types": {"n": "INT"}}, "steps": steps, "output": output, **extra}


@st.composite
def mirror_jobs(draw):
    if draw(sometimes(1, 5)):
        return MirrorJob("append", track=draw(st.booleans()), each=draw(st.booleans()))
    flags = {
        name: draw(sometimes(1, 3)) for name in ("delete_when", "whole_rows", "track", "rejects", "filters", "each")
    }
    reach = draw(st.sampled_from([{}, {"lookback": True}, {"delete_missing": True}, {"delete_missing": True}]))
    return MirrorJob("merge", keep_history=draw(sometimes(1, 3)), **flags, **reach)


class Mirror(RuleBasedStateMachine):
    store_kind = None

    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.stack.enter_context(chdir(self.stack.enter_context(tempfile.TemporaryDirectory())))
        self.site = site_in(self.stack.enter_context(closing(self.store_kind())))
        self.app = self.stack.enter_context(closing(sqlite3.connect("app.sqlite", isolation_level=None)))
        self.app.row_factory = sqlite3.Row
        self.serials, self.clock = count(10), 10
        self.copy, self.closed, self.rejected, self.columns = {}, [], set(), set()
        self.position, self.behind = None, 0

    def teardown(self):
        self.stack.close()

    def sql(self, statement, *values):
        note(f"{statement} {values}")
        return self.app.execute(statement, values)

    @initialize(data=st.data())
    def begin(self, data):
        self.job = data.draw(mirror_jobs(), label="job")
        self.sql("CREATE TABLE sales (id INTEGER PRIMARY KEY, at INTEGER, n TEXT, op INTEGER)")
        self.sql("CREATE TABLE logs (what TEXT)")
        self.sql("INSERT INTO sales VALUES (1, 9, '1', 0), (2, 10, '2', 0)")
        self.load()
        tally["mirrors"] += 1

    # What happens at the source.

    def source(self):
        return {row["id"]: dict(row) for row in self.app.execute("SELECT * FROM sales")}

    def put(self, data, id, at):
        n = "oops" if self.job.rejects and data.draw(sometimes(1, 4)) else str(next(self.serials))
        update = "ON CONFLICT DO UPDATE SET (at, n, op) = (excluded.at, excluded.n, excluded.op)"
        op = data.draw(st.sampled_from([0, 0, 0, 1, 2]))
        self.sql(f"INSERT INTO sales (id, at, n, op) VALUES (?, ?, ?, ?) {update}", id, at, n, op)

    def happen(self, data, event):
        """Row 1 is never touched, so the source is never empty. Several changes may share one tick of the clock."""
        rows, merges = self.source(), self.job.mode == "merge"
        self.clock += data.draw(st.integers(0, 1))
        id = data.draw(st.sampled_from(sorted(rows)[1:] or [2]))
        if event == "insert":
            self.put(data, next(self.serials), self.clock)
        elif event == "update" and merges:
            self.put(data, id, self.clock)
        elif event == "delete" and merges and rows.get(id, {}).get("at") != max(r["at"] or 0 for r in rows.values()):
            self.sql("DELETE FROM sales WHERE id = ?", id)
        elif event == "late":
            at, id = self.clock - data.draw(st.integers(1, 4)), id if merges else next(self.serials)
            # A cursor changes whenever its row does, and a row does not take back a value that it has had.
            if at > max((each.get(id, {}).get("at") or 0 for each in (rows, self.copy)), default=0):
                self.put(data, id, at)
        elif event == "null" and merges:
            self.put(data, next(self.serials), None)
        elif event == "alter" and self.site.evolves:
            extra = [name for name in rows[1] if name.startswith("x")]
            added = f"ADD COLUMN x{next(self.serials)} INTEGER DEFAULT 7"
            self.sql(f"ALTER TABLE sales {f'DROP COLUMN {extra[0]}' if extra else added}")

    # The model.

    def stepped(self, row):
        return row | {"n": int(row["n"]), "w": row["id"] + self.job.edition}

    def appended(self, rows):
        """Gives whether rows were missed."""
        position = self.position or 0
        self.copy = {id: self.stepped(row) for id, row in rows.items() if row["at"] >= position} | self.copy
        is_late = sum(row["at"] < position for row in rows.values()) > self.behind
        self.behind = sum(row["at"] < max(each["at"] for each in rows.values()) for row in rows.values())
        return is_late

    def merged(self, rows):
        job, before, kept = self.job, dict(self.copy), set()
        floor = self.position - LOOKBACK if job.lookback and self.position else 0
        self.rejected &= rows.keys() if job.delete_missing else self.rejected
        for id, row in rows.items():
            if (row["at"] is not None and row["at"] < floor and id not in self.rejected) or (
                job.filters and row["op"] == 2
            ):
                self.rejected -= {id}
                continue
            kept.add(id)
            self.rejected = self.rejected | {id} if row["n"] == "oops" else self.rejected - {id}
            if row["n"] != "oops" and job.delete_when and row["op"] == 1:
                self.copy.pop(id, None)
            elif row["n"] != "oops":
                self.copy[id] = ({} if job.whole_rows else self.copy.get(id, {})) | self.stepped(row)
        self.copy = {id: row for id, row in self.copy.items() if id in kept or not job.delete_missing}
        self.closed += [row for id, row in before.items() if job.keep_history and self.copy.get(id) != row]
        return False

    def wanted(self):
        versions = [*((row, False) for row in self.copy.values()), *((row, True) for row in self.closed)]
        stamped = (row | ({"is_closed": is_closed} if self.job.keep_history else {}) for row, is_closed in versions)
        return in_order(dict.fromkeys(self.columns) | row for row in stamped)

    def found(self):
        return in_order(map(without_stamps, self.site.rows("sales") or []))

    # A run.

    def load(self, stop=None):
        Path("job.yaml").write_text(
            json.dumps(self.job.definition(self.site.place(None if self.job.each else "sales")))
        )
        rows, before = self.source(), self.wanted()
        is_late = self.merged(rows) if self.job.mode == "merge" else self.appended(rows)
        self.position, self.columns = max(row["at"] or 0 for row in rows.values()), {*self.columns, *rows[1]}
        if stop:
            note(f"Stopped: {stopped(['run', 'job.yaml'], *stop)}")
            assert self.found() in (before, self.wanted())
        note(repr(receipt := rowmill.run("job.yaml")))
        assert stop or receipt.status == ("partial" if is_late else "ok")
        assert self.found() == self.wanted()
        assert self.site.rows("logs") is None
        lines = Path("r.jsonl").read_text().splitlines() if Path("r.jsonl").exists() else []
        assert sorted(json.loads(json.loads(line)["text"])["id"] for line in lines) == sorted(self.rejected)
        tally["mirror runs"] += 1

    @rule(data=st.data())
    def step(self, data):
        for event in data.draw(st.lists(st.sampled_from(EVENTS), min_size=1, max_size=4), label="events"):
            self.happen(data, event)
        self.job.edition += data.draw(sometimes(1, 8))
        how = st.tuples(
            st.sampled_from([signal.SIGKILL, signal.SIGTERM]), st.sampled_from(sorted(CALLS)), st.integers(1, 60)
        )
        self.load(data.draw(how) if data.draw(sometimes(1, 10)) else None)
