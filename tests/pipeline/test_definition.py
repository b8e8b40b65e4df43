import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import rowmill

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_paths_are_relative_to_the_definition_and_nothing_is_retyped(write, monkeypatch):
    monkeypatch.setenv("NAME", "out")
    write("job [1]/in/a.csv", "1;010;12:30;null", "2;011;x;y")
    write(
        "job [1]/p.yaml",
        "input: {path: in/*.csv, names: [no, on, 1.10, null], header: no, nulls: [010, 12:30]}",
        "steps:",
        "  - fill_null: {on: 000}",
        "output: ${NAME}.csv",
    )
    rowmill.run("job [1]/p.yaml")
    assert Path("job [1]/out.csv").read_text().split() == ["no,on,1.10,null", "1,000,,null", "2,011,x,y"]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["input: a.csv", "ouput: console"], "line 2: unknown key 'ouput'.*Did you mean 'output'"),
        (["input:", "  path: a.csv", "  delimter: ';'", "output: console"], "line 3.*Did you mean 'delimiter'"),
        (["input: a.csv", "output:", "  path: o.parquet", "  mode: replase"], "line .*Did you mean 'replace'"),
        (["input: {path: a.csv, skip_rows: two}", "output: console"], "line 1: skip_rows.*whole number"),
        (["input: a.csv", "steps:", "  - filtr: n > 1", "output: console"], "line 3.*Did you mean 'filter'"),
        (["input: a.csv", "input: b.csv"], "line 2.*twice"),
        (["input: [a.csv"], "line 2, column 1: not valid YAML"),
        (["input: ${NOT_SET_ANYWHERE}", "output: console"], "line 1.*NOT_SET_ANYWHERE"),
        (["input:", "  - a.csv", "  - ${A:?missing}", "output: console"], "line 3: after .* must come NAME"),
        (["input: ${A:-${B}}", "output: console"], "line 1: after"),
        (["input: a.csv", "output: ${A"], "line 2: after"),
        (["input:", "  path:\xa0a.csv", "  limit: 1"], "line 3, .*no-break space"),
        (["input:", "  path: a.csv", "  http_headers: {A: }", "output: console"], "line 3: each of the http_headers"),
        (["input: a.csv"], "no `output`"),
        ([], "not a definition"),
        (["input: !!python/object/apply:os.getcwd []", "output: console"], "no `input`"),
        (["input: &a [*a]"], "limit of 1 MB"),
        (["a0: &a0 [x, x]", *(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]" for i in range(1, 40))], "limit of 1 MB"),
        (["input: " + "[" * 5000], "limit of 1 MB"),
    ],
)
def test_a_mistake_is_reported_with_its_place(write, lines, words):
    write("a.csv", "n", "1")
    with pytest.raises(rowmill.OptionError, match=f"p.yaml.*{words}"):
        rowmill.run(write("p.yaml", *lines))


def test_the_schema_accepts_every_example_and_refuses_a_typo(cli):
    schema = json.loads(cli("schema").out)
    definitions = [path for path in EXAMPLES.rglob("*.yaml") if not path.name.endswith(".entity.yaml")]
    assert len(definitions) > 3
    for path in definitions:
        jsonschema.validate(json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str)), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"input": {"path": "a.csv", "delimter": ";"}, "output": "console"}, schema)


WORDS = """
input output steps checks entity path fields name type types formats columns names mode key table filter select
rename cast derive unpivot keep fill_null unique row_count time_series time min max header skip_rows limit nulls
rejects format threads timezone a.csv o.csv o.sqlite console n INT 1 -1 true %Y n>1 snake_case
"""
words = st.sampled_from(WORDS.split())
documents = st.recursive(
    words | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)


@given(st.sampled_from(["input", "output", "steps", "checks", "entity", "threads"]), documents, st.booleans())
def test_any_definition_runs_or_gives_a_rowmill_error(section, content, with_path):
    Path("a.csv").write_text("n\n1\n")
    definition = {"input": "a.csv", "output": "console"}
    if with_path and isinstance(content, dict) and section in definition:
        content = {"path": definition[section], **content}
    Path("p.yaml").write_text(yaml.safe_dump(definition | {section: content}))
    try:
        assert rowmill.run("p.yaml", dry_run=True).rows_read <= 2
    except rowmill.RowmillError as error:
        assert str(error)


@pytest.mark.parametrize("section", [("steps:", "- drop: m", "- filter: nn > 1"), ("checks:", "", "- unique: nn")])
def test_a_wrong_column_is_reported_with_its_line(write, section):
    write("a.csv", "n,m", "1,2")
    with pytest.raises(rowmill.OptionError, match=r"p\.yaml, line 4: .*'nn'"):
        rowmill.run(write("p.yaml", "input: a.csv", *section, "output: o.csv"))


def test_a_misplaced_address_is_not_echoed(write):
    write("a.csv", "n", "1")
    with pytest.raises(rowmill.OptionError, match="line 2: expected a path, not a list or mapping"):
        rowmill.run(write("p.yaml", "input: a.csv", "output: [['postgresql://u:hunter2@127.0.0.1:1/d']]"))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("cast: {n: DECIMAL(9,2)}", r"a comma ends a value, which leaves '2\)'"),
        ("derive: {m: round(n, 2)}", "Put quotes around the whole value"),
        ("filter: `n` > 1", "Put quotes around a whole value that starts with"),
        ("rename: {n: }", "'n' has no value"),
        ("select:", "nothing follows select"),
        ("fill_null: 0", "fill_null cannot be '0': expected names with values"),
        ("unpivot: n", "Its keys are 'keep', 'names_to', 'values_to'"),
    ],
)
def test_common_slips_in_yaml_get_their_line_and_the_way_out(write, step, message):
    write("p.yaml", f"input: {write('a.csv', 'n', '1')}", "output: console", "steps:", f"- {step}")
    with pytest.raises(rowmill.OptionError, match=f"p.yaml, line 4.*{message}"):
        rowmill.run("p.yaml")


@pytest.mark.parametrize(("value", "name"), [("prod", "prod"), ("", "sales"), (None, "sales")])
def test_a_variable_may_have_a_default_in_a_value_or_a_key(write, monkeypatch, value, name):
    if value is not None:
        monkeypatch.setenv("ROWMILL_NAME", value)
    write("a.csv", name, "1")
    rename = ["steps:", "  - rename:", "      ${ROWMILL_NAME:-sales}: $${kept:-so}"]
    rowmill.run(write("p.yaml", "input: a.csv", *rename, "output: ${ROWMILL_NAME:-sales}.csv"))
    assert Path(f"{name}.csv").read_text().split() == ["${kept:-so}", "1"]
