import datetime as dt
import subprocess
import sys
from decimal import Decimal

import pyarrow as pa
import pytest

from rowmill import CsvReader, Dataset, MemoryDataset, Pipeline, RowmillError
from rowmill.pipeline.steps.computed import Derive, Filter
from rowmill.writers.files.parquet import ParquetWriter


@pytest.fixture
def sales(write):
    return write("sales.csv", "id,sold,price,code", "1,2024-01-01,1.5,7", "2,2024-01-04,,8.5", "3,2024-01-04,4.5,n.r.")


def test_a_memory_dataset_has_records_and_statistics(sales):
    dataset = MemoryDataset.load(Pipeline(CsvReader(sales)))
    assert len(dataset) == dataset.rows == dataset.table.num_rows == 3
    assert list(dataset)[1] == {"id": 2, "sold": dt.date(2024, 1, 4), "price": None, "code": "8.5"}
    price = dataset.statistics["price"]
    assert (price.count, price.nulls, price.min, price.max, price.mean) == (2, 1, 1.5, 4.5, 3)
    assert dataset.statistics["sold"].top[0] == (dt.date(2024, 1, 4), 2)
    assert dataset.statistics["code"].fits == {"number": 2, "whole number": 1, "text": 3}
    assert any("'code' is text" in notice for notice in dataset.notices)


def test_it_prints_readably(sales):
    dataset = Dataset.load(sales)
    assert repr(dataset).splitlines()[::3] == [
        "Dataset of 3 rows and 4 columns",
        "  'price'  DOUBLE  1 null, 2 distinct",
    ]
    assert repr(dataset.statistics["id"]) == "ColumnStatistics(count=3, nulls=0, distinct=3, min=1, max=3, mean=2.0)"


def test_steps_apply_and_outputs_do_not(sales, tmp_path):
    pipeline = (
        Pipeline(sales).step(Filter("id > 1")).step(Derive({"twice": "id * 2"})).write(ParquetWriter("o.parquet"))
    )
    dataset = Dataset.load(pipeline)
    assert (dataset.rows, dataset.statistics["twice"].min) == (2, 4)
    assert not (tmp_path / "o.parquet").exists()


@pytest.mark.parametrize("partition_bytes", [200, 3000, 10**6])
def test_a_type_that_changes_in_the_last_row_counts_each_row_once(write, partition_bytes):
    path = write("late.csv", "n,k", *(f"{n},{n % 3}" for n in range(2000)), "0.5,x")
    statistics = Dataset.load(CsvReader(path, partition_bytes=partition_bytes), threads=3).statistics
    assert (statistics["n"].count, statistics["n"].distinct, statistics["n"].max) == (2001, 2001, 1999.0)
    assert statistics["n"].fits == {"number": 2001, "whole number": 2000, "text": 2001}
    assert statistics["k"].top == [("0", 667), ("1", 667), ("2", 666), ("x", 1)]


def test_typed_sources_keep_their_types():
    table = pa.table({"exact": [Decimal("1.10"), None], "tags": [["a"], []], "none": pa.nulls(2)})
    statistics = Dataset.load(table).statistics
    assert (statistics["exact"].min, statistics["exact"].fits) == (Decimal("1.10"), {"number": 1, "text": 1})
    assert (statistics["tags"].lengths.max, statistics["none"].nulls) == (1, 2)


def test_a_header_alone_gives_columns_without_figures(write):
    dataset = MemoryDataset.load(write("empty.csv", "a,b"))
    assert (dataset.rows, list(dataset), dataset.statistics["b"].min) == (0, [], None)


def test_a_missing_file_is_named():
    with pytest.raises(RowmillError, match=r"nowhere\.csv"):
        Dataset.load("nowhere.csv")


def test_a_profile_never_imports_pandas(write):
    path = write("all.csv", "a,b,c,d,e", "1,x,2024-01-01T10:00:00+02:00,1234567890123456789.25,true", "2,y,,1.5,false")
    code = (
        "import sys, rowmill; from rowmill.reports import profile_html as h, profile_json as j, profile_text as t\n"
        f"d = rowmill.Dataset.load({path!r}); h.profile_html(d, ''), j.profile_json(d), t.profile_text(d, 80)\n"
        "sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
