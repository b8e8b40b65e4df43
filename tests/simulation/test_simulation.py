"""Any job, through any history, on every store, must leave what the model says. Only the public interface is used.

`make simulate` runs it on fresh seeds for as long as one likes.
"""

import json
import os
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, chdir, closing
from dataclasses import replace
from pathlib import Path

import pytest
from every_store import all_stores
from hypothesis import Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from simulation.feed import Feed, Row
from simulation.jobs import jobs, sometimes
from simulation.mirror import Mirror
from simulation.model import Model, Refused, is_fraction
from simulation.sites import in_order, site_in, tally, without_stamps
from simulation.stopper import CALLS, stopped
from simulation.supplier import EVENTS, Supplier

import rowmill

REJECTS = Path("rejects.jsonl")
BYSTANDER = [{"id": 1, "n": 1, "items": [{"q": 1}]}, {"id": 2, "n": "bystander", "items": []}]


class Nightly(RuleBasedStateMachine):
    store_kind = None

    def __init__(self):
        super().__init__()
        self.stack, self.noted = ExitStack(), {}
        self.stack.enter_context(chdir(self.stack.enter_context(tempfile.TemporaryDirectory())))
        self.site = site_in(self.stack.enter_context(closing(self.store_kind())))

    def teardown(self):
        self.stack.close()

    @property
    def job(self):
        return self.model.job

    def load_beside(self, source, table, schema=False, **options):
        place = self.site.place(table, schema)
        rowmill.load(source, place.pop("path"), **place, **options)

    @initialize(data=st.data())
    def begin(self, data):
        job = data.draw(jobs(self.site), label="job")
        self.model, self.feed = Model(job), Feed(job.suffix)
        self.supplier = Supplier(self.feed, job, data.draw)
        # Where anything may happen, most edits are refused and few files stay long enough to meet.
        self.events = data.draw(st.sampled_from([EVENTS, EVENTS, ("new", "grow")]), label="kinds of event")
        self.supplier.open_shops()
        self.supplier.new()
        self.add_bystanders()
        if job.references and not job.each:
            shops = Model(replace(job, steps=False, mode="append")).after(Model.night, self.feed.files, ["shops"])
            self.model.tables["shops"] = shops.tables["shops"]
            self.load_beside(f"in/shops{job.suffix}", "shops", job.schema, key="id")
        self.write_job()
        self.night(data)
        tally["jobs"] += 1

    @property
    def other_rejects(self):
        """A replay with `each` is for every table that has lines in the file."""
        return Path("other.jsonl") if self.job.each else REJECTS

    def add_bystanders(self):
        """A table with the job's name in another schema, or else one with a like name. It shares the rejects file."""
        name = "sales" if self.job.schema else "sales_old"
        options = {"key": "id", "children": True, "track": True, "types": {"n": "INT"}, "rejects": self.other_rejects}
        Path("bystander.jsonl").write_text("".join(json.dumps(record) + "\n" for record in BYSTANDER))
        self.load_beside("bystander.jsonl", name, **options)
        self.bystanders = {table: self.site.rows(table) for table in (name, f"{name}_items")}
        assert all(self.bystanders.values())

    def write_job(self):
        place = self.site.place(None if self.job.each else "sales", self.job.schema)
        Path("job.yaml").write_text(json.dumps(self.job.definition(place)))

    def arrivals(self, data):
        self.supplier.draw = data.draw
        has_items = any(stored.items for stored in self.sales.rows) or not self.job.children
        self.supplier.may_widen |= self.job.mode != "replace" and self.sales.exists and has_items
        for event in data.draw(st.lists(st.sampled_from(self.events), min_size=1, max_size=3), label="events"):
            getattr(self.supplier, event)()
        files = {path: Path(path).read_text() for path in map(self.feed.path, sorted(self.feed.files))}
        for path in {**self.noted, **files}:
            if files.get(path) != self.noted.get(path):
                note(f"{path}:\n{files.get(path, 'is gone')}")
        self.noted = files

    @property
    def sales(self):
        return self.model.tables["sales"]

    def expected(self, action, *arguments):
        """The model after an action, or None if that is refused."""
        try:
            return self.model.after(action, *arguments)
        except Refused as reason:
            note(f"The model refuses: {reason.args[0]}.")
            return None

    def attempt(self, what, call, expected):
        """Gives the receipt, unless rowmill and the model both refuse."""
        tally[what if expected else f"{what} refused"] += 1
        try:
            receipt = call()
        except rowmill.RowmillError as error:
            note(f"{what}: {error}")
            if expected:
                raise
            return None
        note(f"{what}: {receipt!r}")
        assert expected, "it should have been refused"
        self.model = expected
        return receipt

    @rule(data=st.data())
    def step(self, data):
        """One rule, since Hypothesis would pick evenly among several, and switch some off for a whole history."""
        actions = ["night"] * 5 + ["edit", "stop"] + ["replay"] * 3 * bool(self.sales.rejects)
        actions += ["edit"] * 2 * self.job.merges + ["undo"] * bool(self.sales.entries)
        getattr(self, data.draw(st.sampled_from(actions), label="action"))(data)

    def night(self, data):
        self.arrivals(data)
        self.run_job()

    def run_job(self, checks_receipt=True):
        receipt = self.attempt("night", lambda: rowmill.run("job.yaml"), self.expected(Model.night, self.feed.files))
        if receipt and checks_receipt:
            self.compare_receipt(receipt.to_dict())
        self.compare()

    def edit(self, data):
        option = data.draw(st.sampled_from(["edition", "edition", "skip_bad_files", "new_only"]))
        if option == "edition":
            self.model.job = replace(self.job, edition=self.job.edition + 1)
        elif option == "skip_bad_files" or (self.job.merges and not self.job.delete_missing):
            self.model.job = replace(self.job, **{option: not getattr(self.job, option)})
        note(f"The job is edited: {option}.")
        self.write_job()
        self.night(data)

    def stop(self, data):
        """The job is stopped on its way, and its scheduler then runs it again."""
        how, calls = (
            data.draw(st.sampled_from([signal.SIGKILL, signal.SIGTERM])),
            data.draw(st.sampled_from(sorted(CALLS))),
        )
        self.arrivals(data)
        expected, nth = (
            self.expected(Model.night, self.feed.files),
            data.draw(st.integers(1, 40 if calls == "publish" else 200)),
        )
        code, out, err = stopped(["run", "job.yaml", "--json"], how, calls, nth)
        note(f"Stopped with {code}: {err}")
        tally[f"stop with {code}"] += 1
        if code != -signal.SIGKILL:
            assert code in (130, (3 if any(t.bad for t in expected.tables.values()) else 0) if expected else 1)
            if code in (0, 3):
                self.model = expected
                self.compare_receipt(json.loads(out))
            else:
                assert json.loads(out)["status"] == "failed"
            self.compare()
            return
        found, before, after = self.found(), self.wanted(self.model), self.wanted(expected or self.model)
        assert all(found[table] in (before[table], after[table]) for table in found)
        assert found in (before, after) or not self.site.commits_together
        waiting = set(self.wanted_rejects(self.model)) & set(self.wanted_rejects(expected or self.model))
        assert waiting <= set(self.found_rejects())
        self.run_job(checks_receipt=False)

    def replay(self, data):
        is_child = data.draw(st.sampled_from(sorted({bool(reject.parent) for reject in self.sales.rejects})))
        waiting = [reject for reject in self.sales.rejects if bool(reject.parent) == is_child]
        for reject in [waiting[0], *(each for each in waiting[1:] if data.draw(sometimes(2, 3)))]:
            self.mend(reject)
        if is_child:
            place = self.site.place("sales_items", self.job.schema)
            call, expected = (
                lambda: rowmill.replay(REJECTS, place.pop("path"), **place),
                self.expected(Model.replay_items),
            )
        else:
            call, expected = lambda: rowmill.replay(REJECTS, "job.yaml"), self.expected(Model.replay)
        if (receipt := self.attempt("replay", call, expected)) and not is_child:
            self.compare_counts(receipt.to_dict(), "sales", ("inserted", "updated", "deleted"))
        self.compare()

    def mend(self, reject):
        wanted = self.described(reject)
        lines = [json.loads(line) for line in REJECTS.read_text().splitlines()]
        cells = reject.row.mended or reject.row.cells
        for each in [each for each in self.sales.rejects if self.described(each) == wanted]:
            each.row = Row({name: int(value) if is_fraction(value) else value for name, value in cells.items()})
        for line in lines:
            if self.describe_line(line) == wanted and reject.parent:
                line["text"] = json.dumps(json.loads(line["text"]) | reject.row.cells)
            elif self.describe_line(line) == wanted:
                line["text"] = reject.row.text(reject.entry.export.columns, self.job.suffix)
        REJECTS.write_text("".join(json.dumps(line) + "\n" for line in lines))

    def undo(self, data):
        place, export = self.site.place("sales", self.job.schema), None
        place.pop("dimensions", None)
        # Which file a deletion is counted for is rowmill's choice, and one name may have held several exports.
        names = Counter(name for name, _ in {(name, export) for name, export, _, _ in self.sales.seen})
        named = sorted(name for name, count in names.items() if count == 1)
        if named and not (self.job.replace_by or self.job.delete_missing) and data.draw(st.booleans()):
            name = data.draw(st.sampled_from(named))
            place["file"], export = self.feed.path(name), self.sales.last_seen(name)[0]
        call = lambda: rowmill.undo(place.pop("path"), **place)  # noqa: E731
        if receipt := self.attempt("undo", call, self.expected(Model.undo, export)):
            assert receipt.rows_deleted == self.sales.counts["deleted"]
        self.compare()

    def found(self):
        names = [*self.job.tables, *(f"{table}_items" for table in self.job.tables if self.job.children)]
        tables = {name: self.site.rows(name, self.job.schema) or [] for name in names}
        return {name: in_order(map(without_stamps, rows)) for name, rows in tables.items()}

    def wanted(self, model):
        tables = {}
        for name in self.job.tables:
            table = model.tables[name]
            versions = [*((stored.cells, False) for stored in table.rows), *((cells, True) for cells in table.closed)]
            tables[name] = in_order(
                dict.fromkeys(table.columns) | cells | ({"is_closed": is_closed} if self.job.keep_history else {})
                for cells, is_closed in versions
            )
            if self.job.children:
                tables[f"{name}_items"] = in_order(
                    {f"{name}_id": stored.cells["id"], "items_position": position, "q": q}
                    for stored in table.rows
                    for position, q in stored.items.items()
                )
        return tables

    def described(self, reject):
        if reject.parent:
            return "item", reject.parent.cells["id"], reject.position, reject.row.cells["q"]
        text = reject.row.text(reject.entry.export.columns, self.job.suffix)
        return "row", self.feed.path(reject.entry.name), self.feed.line(reject.index), text

    @staticmethod
    def describe_line(line):
        if "items_position" in line["text"]:
            return "item", *(json.loads(line["text"])[name] for name in ("sales_id", "items_position", "q"))
        return "row", os.path.relpath(line["source"]), line["line"], line["text"]

    def wanted_rejects(self, model):
        own = [self.described(reject) for table in model.tables.values() for reject in table.rejects]
        return sorted([*own, ("row", "bystander.jsonl", 2, json.dumps(BYSTANDER[1]))])

    def found_rejects(self):
        lines = (
            line for path in {REJECTS, self.other_rejects} if path.exists() for line in path.read_text().splitlines()
        )
        return sorted(self.describe_line(json.loads(line)) for line in lines)

    def compare(self):
        assert (found := self.found()) == self.wanted(self.model)
        assert {is_fraction(row["v"]) for row in found["sales"]} <= {self.sales.is_wide}
        assert self.found_rejects() == self.wanted_rejects(self.model)
        assert {table: self.site.rows(table) for table in self.bystanders} == self.bystanders

    def compare_receipt(self, receipt):
        bad = {self.feed.path(name) for table in self.job.tables for name in self.model.tables[table].bad}
        assert {os.path.relpath(failure["source"]) for failure in receipt["bad_files"]} == bad
        assert receipt["status"] == ("partial" if bad else "ok")
        # Under `replace_by`, rowmill may read more files again than have rows in the slices.
        counts = (
            "inserted",
            "updated",
            "unchanged",
            "deleted",
            *["read", "written", "filtered", "rejected"] * (not self.job.replace_by),
        )
        for table in self.job.tables:
            self.compare_counts(receipt, table, counts)

    def compare_counts(self, receipt, table, counts):
        own, wanted = receipt["tables"].get(table, receipt), self.model.tables[table].counts
        assert {what: own[f"rows_{what}"] for what in counts} == {what: wanted[what] for what in counts}


def simulate(machine, kind, number, jobs, steps=14):
    machine = seed(number)(type(machine.__name__, (machine,), {"store_kind": kind}))
    phases = [Phase.generate, *[Phase.shrink] * ("ROWMILL_SHRINK" in os.environ)]
    chosen = settings(
        max_examples=jobs, stateful_step_count=steps, phases=phases, derandomize=False, report_multiple_bugs=False
    )
    run_state_machine_as_test(machine, settings=chosen)


_NAMED = os.environ.get("ROWMILL_SIMULATE_STORES", "").split()
KINDS = [kind for kind in all_stores() if kind.name in _NAMED or not _NAMED]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
@pytest.mark.parametrize("machine", [Nightly, Mirror], ids=["files", "database"])
def test_any_job_through_any_history_matches_the_model(machine, kind):
    if "ROWMILL_SIMULATE_SECONDS" not in os.environ:
        jobs, steps = {"sqlite": (25, 14), "delta-s3": (2, 4), "tiledb-s3": (2, 4)}.get(kind.name, (4, 6))
        simulate(machine, kind, kind.name, jobs if machine is Nightly else jobs // 2, steps)
        return
    end = time.monotonic() + float(os.environ["ROWMILL_SIMULATE_SECONDS"]) / len(KINDS) / 2
    tally.clear()
    while time.monotonic() < end:
        number = int(os.environ.get("ROWMILL_TEST_SEED") or random.SystemRandom().randrange(10**9))
        print(f"ROWMILL_TEST_SEED={number}", flush=True)
        simulate(machine, kind, number, 4 if kind.name.endswith("s3") else 10)
    print(kind.name, dict(sorted(tally.items())))
