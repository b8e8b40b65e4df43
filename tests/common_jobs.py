"""A program that does the everyday jobs in its working directory, and checks what each leaves."""

import os
import sys
from pathlib import Path

import pytest

import rowmill
from rowmill.cli import program

FILES = ["o.csv", "o.csv.gz", "o.jsonl", "o.parquet", "o.arrow", "o.xlsx", "o.npz"]
STORES = {"s.sqlite": {"table": "t"}, "s.duckdb": {"table": "t"}, "s/": {}, "s.delta": {}, "s.tiledb": {}}


def write(name, *rows):
    Path(name).write_bytes("\r\n".join(["id,town", *rows, ""]).encode())
    return name


def rows(path, **options):
    return sorted(f"{row['id']},{row['town']}" for row in rowmill.read(path, **options).to_pylist())


def run(*words):
    sys.argv[1:] = words
    return program.main()


def files():
    for name in FILES:
        rowmill.load(write("a.csv", "1,Łódź"), name)
        with pytest.raises(rowmill.WriteError, match="already exists"):
            rowmill.load("a.csv", name)
        rowmill.load([name], name, mode="replace")
        with pytest.raises(rowmill.RowmillError, match="'x'"):
            rowmill.load(write("b.csv", "2,Ulm", "x,Gap"), name, mode="replace", types={"id": "INT"})
        assert rows(name) == ["1,Łódź"], name


def store(path, where):
    def load(source, **options):
        rowmill.load(source, path, **where, **options)
        return rows(path, **where)

    parts = {"partition_by": "town"} if path in ("s/", "s.delta") else {}
    assert load(write("a.csv", "1,Łódź"), **parts) == ["1,Łódź"]
    assert load(write("b.csv", "2,St. L."), mode="append") == ["1,Łódź", "2,St. L."]
    assert load(write("c.csv", "2,Ulm", "3,a:b?"), mode="merge", key="id") == ["1,Łódź", "2,Ulm", "3,a:b?"]
    assert load(write("d.csv", "4,Gap"), mode="replace", recreate=True, track=True) == ["4,Gap"]
    assert load(write("e.csv", "5,Ely", "x,Łask"), mode="append", rejects="r.jsonl") == ["4,Gap", "5,Ely"]
    Path("r.jsonl").write_bytes(Path("r.jsonl").read_bytes().replace(b"x,", b"6,").replace(b"\n", b"\r\n"))
    rowmill.replay("r.jsonl", path, **where)
    assert load("e.csv", mode="append") == ["4,Gap", "5,Ely", "6,Łask"]
    rowmill.undo(path, file="e.csv", **where)
    assert rows(path, **where) == ["4,Gap"]


def files_in_use():
    """Windows moves no file that is open, and no folder that holds one."""
    for path, inside in ("o.csv", "o.csv"), ("s/", "s/_rowmill.json"):
        before = rows(path)
        with Path(inside).open("rb"), pytest.raises(rowmill.WriteError, match="close any program"):
            rowmill.load(write("f.csv", "7,Ayr"), path, mode="replace")
        assert rows(path) == before


def reports():
    rowmill.infer("a.csv").save("łąka.yaml")
    assert rowmill.Entity.load("łąka.yaml").names == rowmill.infer("a.csv").names
    for report in "check.html", "check.csv":
        assert run("check", write("b.csv", "Ż,Ulm"), "--entity", "łąka.yaml", "--report", report) == 1
        assert "Ż" in Path(report).read_text("utf-8")
    assert run("profile", "a.csv", "--html", "profile.html") == 0
    assert "Łódź" in Path("profile.html").read_text("utf-8")


def main():
    files()
    for path, where in STORES.items():
        store(path, where)
    files_in_use()
    reports()
    assert [name for name in os.listdir() if name.startswith(".")] == []  # noqa: PTH208
