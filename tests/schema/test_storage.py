import pyarrow as pa
import pytest

from rowmill.schema.entity import Entity, Field
from rowmill.schema.misfits import MisfitError
from rowmill.schema.storage import changes, merged, physical_entity, reconcile, restore, to_physical


def numbers_only(dtype):
    return dtype if dtype in (pa.int64(), pa.float64()) else None


def test_text_is_restored_whatever_format_the_files_had():
    entity = Entity([Field("day", "DATE", format="%d/%m/%y"), Field("n", "INT")])
    table = pa.table([[0], [7]], schema=entity.schema)
    stored = to_physical(table, physical_entity(entity, numbers_only))
    assert stored.to_pylist() == [{"day": "1970-01-01", "n": 7}]
    assert restore(stored, entity).equals(table)


def test_a_date_that_text_cannot_hold_is_refused():
    entity = Entity([Field("day", "DATE")])
    with pytest.raises(MisfitError, match="years 1 to 9999"):
        to_physical(pa.table([[3_000_000]], schema=entity.schema), physical_entity(entity, numbers_only))


def test_the_real_columns_overrule_a_stale_entity():
    stored = Entity([Field("gone"), Field("day", "DATE"), Field("n", "INT", unit="€")], key="gone")
    real = Entity([Field("n", "DOUBLE"), Field("day", required=True), Field("new")])
    assert reconcile(stored, real, numbers_only) == Entity(
        [real["n"], Field("day", "DATE", required=True), real["new"]]
    )


def test_a_load_keeps_the_columns_that_it_lacks():
    stored = Entity([Field("a", "INT"), Field("b"), Field("c", untyped=True)], key="a")
    loaded = Entity([Field("d"), Field("c", "DATE"), Field("a", "LONG")])
    assert merged(stored, loaded) == Entity([loaded["a"], stored["b"], loaded["c"], loaded["d"]], key="a")
    assert [change.alters_table(numbers_only) for change in changes(stored, loaded)] == [True, False, False]
