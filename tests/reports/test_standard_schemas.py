"""Frictionless and jsonschema are the oracles."""

import csv
import json
from pathlib import Path

import frictionless
import jsonschema
import pytest

import rowmill


def save(columns, schema=None):
    """A column that is shorter than the others repeats its first cell."""
    size = max(map(len, columns.values()))
    padded = [cells + cells[:1] * (size - len(cells)) for cells in columns.values()]
    with Path("a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["row", *columns], *zip(range(size), *padded, strict=True)])
    if schema:
        whole = schema | {"fields": [{"name": "row", "type": "integer"}, *schema["fields"]]}
        Path("schema.json").write_text(json.dumps(whole, indent="\t"))


def resource():
    schema = frictionless.Schema.from_descriptor("schema.json")
    return frictionless.Resource(
        "a.csv", schema=schema, encoding="utf-8", control=frictionless.formats.CsvControl(delimiter=",")
    )


CASES = [
    ({"type": "integer"}, ["1", "007", "+5", "1.0", "1,000", "NA", "-", "", "x", "$5", "1e3", "gone"]),
    ({"type": "integer", "constraints": {"required": True, "minimum": 0, "maximum": 9}}, ["1", "", "-1", "10", "gone"]),
    ({"type": "number"}, ["1.5", "1e3", ".5", "3,5", "NaN", "5%", "null", "1.250", "-2"]),
    ({"type": "number", "decimalChar": ",", "groupChar": "."}, ["1,5", "1.000,25", "1.250", "x"]),
    ({"type": "boolean"}, ["true", "0", "FALSE", "yes", "t", "2"]),
    ({"type": "boolean", "trueValues": ["ja"], "falseValues": ["nee"]}, ["ja", "nee", "true", "JA", "1"]),
    (
        {"type": "date", "constraints": {"minimum": "2030-01-01"}},
        ["2030-01-31", "2030-02-30", "31/01/2030", "2029-01-01"],
    ),
    ({"type": "date", "format": "%d/%m/%Y"}, ["01/02/2030", "13/13/2030", "2030-01-01", "1/2/2030", "N/A"]),
    ({"type": "datetime"}, ["2030-01-31T10:00:00Z", "2030-01-31T10:00:00", "2030-01-31", "2030-01-31T25:00:00"]),
    ({"type": "time"}, ["10:00:00", "10:00", "noon"]),
    ({"type": "year"}, ["2030", "20300", "x"]),
    ({"type": "yearmonth"}, ["2030-01", "2030-13", "2030"]),
    ({"type": "duration"}, ["P1Y2M", "PT1.5S", "1 day"]),
    ({"format": "email"}, ["a@example.org", "a@b", "a b@example.org", "gone"]),
    ({"format": "uri"}, ["https://example.org/a", "example"]),
    ({"format": "uuid"}, ["123e4567-e89b-42d3-a456-426614174000", "123"]),
    ({"constraints": {"enum": ["a", "b"]}}, ["a", "c", "A", "NA"]),
    ({"constraints": {"minLength": 2, "maxLength": 3, "pattern": "[a-z]+"}}, ["ab", "a", "abcd", "A1"]),
    ({"format": "email", "constraints": {"pattern": ".*org"}}, ["a@example.org", "org", "a@example.com"]),
    ({"type": "integer", "constraints": {"unique": True}}, ["1", "2", "01", "", ""]),
]


def test_both_find_the_same_cells_wrong():
    fields = [{"name": f"c{i}", "type": "string"} | field for i, (field, _) in enumerate(CASES)]
    save({f"c{i}": cells for i, (_, cells) in enumerate(CASES)}, {"fields": fields, "missingValues": ["", "gone"]})
    theirs = {tuple(error) for error in resource().validate().flatten(["rowNumber", "fieldName"])}
    ours = {(fault.line, fault.column) for fault in rowmill.check("a.csv", entity="schema.json").faults}
    assert ours == theirs and len(ours) > 50


def test_a_load_keeps_to_the_key_and_the_spellings():
    fields = [
        {"name": "ok", "type": "boolean", "trueValues": ["ja"]},
        {"name": "n", "type": "number", "bareNumber": False},
    ]
    save({"ok": ["ja", "0", "?"], "n": ["$1.5", "$2", "?"]}, {"fields": fields, "missingValues": ["", "?"]})
    assert rowmill.read("a.csv", entity="schema.json").to_pydict() == {
        "row": [0, 1, 2],
        "ok": [True, False, None],
        "n": [1.5, 2, None],
    }
    save(
        {"k": ["a", "a"], "n": ["0", "1"]},
        {
            "primaryKey": "k",
            "fields": [{"name": "k"}, {"name": "n", "type": "integer", "constraints": {"exclusiveMinimum": 0}}],
        },
    )
    assert [fault.line for fault in rowmill.check("a.csv", entity="schema.json").faults] == [2, 3]


@pytest.mark.parametrize(
    ("field", "schema", "word"),
    [
        ({"type": "geopoint"}, {}, "geopoint"),
        ({"colour": "red", "type": "number"}, {}, "colour"),
        ({}, {"foreignKeys": [{"fields": "v", "reference": {"resource": "other", "fields": "v"}}]}, "foreignKeys"),
        ({}, {"uniqueKeys": [["row", "v"]]}, "unique key"),
    ],
)
def test_what_is_not_checked_is_noticed(field, schema, word):
    save({"v": ["1"]}, {"fields": [{"name": "v"} | field]} | schema)
    for result in (
        rowmill.load("a.csv", "o.parquet", entity="schema.json"),
        rowmill.check("a.csv", entity="schema.json"),
    ):
        assert any(word in notice for notice in result.notices)


@pytest.mark.parametrize(
    "field", [{"format": "phone"}, {"constraints": {"even": True}}, {"type": "intger", "constraints": {}}]
)
def test_what_is_unknown_is_refused(field):
    save({"v": ["1"]}, {"fields": [{"name": "v"} | field]})
    with pytest.raises(rowmill.OptionError, match=r"schema.json, line \d+: column 'v'"):
        rowmill.read("a.csv", entity="schema.json")


WRITTEN = {
    "zip": (["00501", "NA"], "string"),
    "n": (["1", "NA", "-"], "integer"),
    "big": (["1,234,567", "12"], "number"),
    "price": (["€1.234,50", "€2,25"], "number"),
    "owed": (["(5.50)", "2.25"], "string"),
    "paid": (["Yes", "no"], "boolean"),
    "day": (["2030-01-31", "N/A"], "date"),
    "sold": (["03/02/2030", "25/2/2030"], "date"),
    "named": (["5 March 2030", "6 May 2030"], "date"),
    "seen": (["2030-01-31T10:00:00+02:00", "2030-01-31T10:00:00.5Z"], "datetime"),
    "local": (["2030-01-31 10:00:00"], "datetime"),
    "clock": (["1/31/2030 9:05 PM"], "datetime"),
    "mixed": (["2030-01-31 10:00", "2030-01-31 10:00:30"], "datetime"),
    "at": (["09:30", "23:15"], "time"),
}


def test_frictionless_reads_the_source_with_our_schema_to_the_same_values(cli):
    save({name: cells for name, (cells, _) in WRITTEN.items()})
    done = cli("infer", "a.csv", "--as", "table-schema")
    Path("schema.json").write_text(done.out)
    assert {f["name"]: f["type"] for f in json.loads(done.out)["fields"][1:]} == {n: t for n, (_, t) in WRITTEN.items()}
    assert "'owed' is given as a string" in done.err and json.loads(done.out) == rowmill.table_schema("a.csv")
    assert resource().validate().flatten(["message"]) == []
    theirs = [row.to_dict() | {"owed": None} for row in resource().read_rows()]
    assert theirs == [row | {"owed": None} for row in rowmill.read("a.csv").to_pylist()]
    assert rowmill.check("a.csv", entity="schema.json").faults == ()


def test_our_rows_keep_our_json_schema(cli, write):
    save({name: cells for name, (cells, _) in WRITTEN.items()})
    write("b.jsonl", '{"n": 1, "tags": ["a"], "parts": [{"k": 1.5}], "any": {"a": 1}}', '{"n": 2, "any": [3]}')
    for source in ("a.csv", "b.jsonl"):
        schema = json.loads(cli("infer", source, "--as", "json-schema").out)
        jsonschema.Draft202012Validator.check_schema(schema)
        validator = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())
        rowmill.load(source, "o.jsonl", mode="replace")
        rows = [json.loads(line) for line in Path("o.jsonl").read_text().splitlines()]
        assert [error.message for row in rows for error in validator.iter_errors(row)] == []
        assert not validator.is_valid(rows[0] | {"n": "1"}) and schema == rowmill.json_schema(source)


FORMATS = [
    (["2030-01-31T10:00:00", "2030-01-31T10:00:00.25"], None),
    (["2030-01-31 10:00:00", "NA"], "%Y-%m-%d %H:%M:%S"),
    (["2030-01-31 10:00:00.25+02:00"], "%Y-%m-%d %H:%M:%S.%f%z"),
    (["2030-01-31T10:00:00+0200"], "%Y-%m-%dT%H:%M:%S%z"),
    (["2030-01-31T10:00:00", "2030-01-31 10:00:00"], "any"),
    (["2030-01-31", "NA"], None),
    (["2030-01-31", "2030-2-1"], "%Y-%m-%d"),
    (["10:00:00"], None),
    (["10:00:00", "9:00:00"], "%H:%M:%S"),
    (["10:00:00.25"], "%H:%M:%S.%f"),
    (["10:00:00", "10:00:00.25"], "any"),
]


def test_the_default_format_is_given_only_where_every_value_has_it():
    save({f"c{i}": cells for i, (cells, _) in enumerate(FORMATS)})
    schema = rowmill.table_schema("a.csv")
    assert [field.get("format") for field in schema["fields"][1:]] == [expected for _, expected in FORMATS]
    assert {field["type"] for field in schema["fields"][1:]} == {"date", "time", "datetime"}
    Path("schema.json").write_text(json.dumps(schema))
    assert resource().validate().flatten(["message"]) == []
    assert rowmill.check("a.csv", entity="schema.json").faults == ()


def test_moments_of_a_typed_source_need_no_format():
    save({"at": ["2030-01-31 10:00:00"], "clock": ["10:00:00.25"]})
    rowmill.load("a.csv", "a.parquet")
    assert rowmill.table_schema("a.parquet")["fields"][1:] == [
        {"name": "at", "type": "datetime"},
        {"name": "clock", "type": "time"},
    ]
