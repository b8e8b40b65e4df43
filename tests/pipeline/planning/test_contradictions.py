import pytest

import rowmill
from rowmill import CsvReader, Entity, Field, OptionError, Pipeline

ENTITY = Entity([Field("zip", "INT", aliases=["postcode"])])


@pytest.mark.parametrize("name", ["zip", "ZIP", "postcode"])
def test_a_type_that_the_entity_would_overrule_is_refused(write, name):
    with pytest.raises(OptionError, match="declared STRING, but the entity has it as INT"):
        rowmill.read(write("a.csv", name, "2134"), types={name: "STRING"}, entity=ENTITY)


def test_so_is_one_in_a_definition_under_the_name_before_a_step(write):
    write("a.csv", "code", "2134"), ENTITY.save("e.yaml")
    lines = ["input: {path: a.csv, types: {code: STRING}}", "steps:", "  - rename: {code: zip}", "entity: e.yaml"]
    with pytest.raises(OptionError, match="'code' is declared STRING"):
        rowmill.run(write("p.yaml", *lines, "output: o.csv"))


def test_a_type_that_agrees_or_that_a_step_needs_stands(write):
    write("a.csv", "zip,at", "02134,2024-01-15T10:00:00Z")
    entity = Entity([*ENTITY, Field("at", "DATETIME(ms, UTC)")])
    table = rowmill.read("a.csv", types={"zip": "int", "at": "DATETIME"}, entity=entity)
    assert (table["zip"].to_pylist(), table.schema.types) == ([2134], entity.schema.types)
    short = Pipeline(CsvReader(write("b.csv", "zip", "12", "345"), types={"zip": "STRING"})).filter("zip != '12'")
    assert short.convert(ENTITY).to_table()["zip"].to_pylist() == [345]
