from pathlib import Path

import pytest

import rowmill

PLAIN = ["input: a.csv", "output: o.csv"]
ROWS = "n,a.b 1,2"


@pytest.mark.parametrize(
    ("lines", "overrides", "text"),
    [
        (PLAIN, ["input.0.columns=[a.b, n]", "input[0].nulls=['1']", "output.mode=replace"], "a.b,n 2,"),
        (PLAIN, ['input.types."a.b"=DOUBLE'], "n,a.b 1,2.0"),
        (PLAIN, ["steps=[{derive: {code: \"'010'\"}}, {drop: n}]", "steps.1.drop=a.b"], "n,code 1,010"),
        (["input: [a.csv]", "output: [x.csv, {path: y.csv}]"], ["output.1.path=o.csv", "input.columns=n"], "n 1"),
        ([*PLAIN, "steps: [{filter: n = 1}]"], ["steps.0.filter=n = 2"], "n,a.b"),
        ([*PLAIN, "steps: [{drop: n}]"], ["steps.0="], ROWS),
        (["input: {path: a.csv, types: {n: DOUBLE}}", "output: o.csv"], ["input.types.n=null"], ROWS),
        (["input: a.csv", "output: ${NOT_SET_ANYWHERE}"], ["output=${NOT_SET_ANYWHERE:-o}.csv"], ROWS),
    ],
)
def test_a_key_is_overridden(cli, write, lines, overrides, text):
    write("job/a.csv", *ROWS.split())
    done = cli("run", write("job/p.yaml", *lines), *(f"--set={each}" for each in overrides))
    assert done.code == 0, done.err
    assert Path("job/o.csv").read_text().split() == text.split()


def test_python_gives_values_as_they_are_and_for_one_run(write):
    write("a.csv", "n,m", "1,2")
    write("p.yaml", "tables: {first: a.csv, second: a.csv}", "output: o.sqlite")
    rowmill.run("p.yaml", set={"output": Path("x.sqlite"), "tables.first.input.columns": ("m",), "tables.second": None})
    assert {name: table.to_pydict() for name, table in rowmill.read_each("x.sqlite").items()} == {"first": {"m": [2]}}
    rowmill.run("p.yaml")
    assert rowmill.read("o.sqlite", table="second").to_pydict() == {"n": [1], "m": [2]}


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("ouput.mode=replace", "override of ouput.mode: unknown key 'ouput' for a definition. Did you mean 'output'"),
        ("output.0.mdoe=", "override of output.0.mdoe: unknown key 'mdoe'"),
        ("output.0.mode=replase", "override of output.0.mode: mode cannot be 'replase'"),
        ("output.mode=replace", "output has 2 items. Say which by its position from 0, as in output.0.mode"),
        ("output.2.mode=replace", "output has 2 items, and positions count from 0"),
        ("steps.0.drop=n", "steps has 0 items"),
        ("threads.most=2", "threads is one value"),
        ("output..mode=replace", "write a path like"),
        ("input.delimiter=#", "Put quotes around it"),
        ("input.http_headers.A=hush: x", "not valid YAML"),
        ("input.http_headers=hush", "name of one word"),
        ("input=${A:?hush}", "override of input, line 1: after ${ must come"),
        ("output", "NAME=VALUE"),
    ],
)
def test_a_wrong_override_is_refused(cli, write, override, words):
    write("a.csv", "n", "1")
    done = cli("run", write("p.yaml", "input: a.csv", "output: [o.csv, p.csv]", "threads: 1"), "--set", override)
    assert done.code and words in done.err and "hush" not in done.err
    assert not Path("o.csv").exists()
