import warnings
from pathlib import Path

import pytest

import rowmill
from rowmill.readers.csv import reader

ROWS = ["item,count,price", *(f"{word},{n},{n}.25" for n, word in enumerate(["nut", "bolt", "nail", "pin", "rod"]))]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "last",
    [
        pytest.param([*ROWS, ""], id="alike"),
        pytest.param(ROWS, id="no-last-line-end"),
        pytest.param([*ROWS[:2], ""], id="one-row"),
        pytest.param([*ROWS, "Total,10,11.25", ""], id="total"),
        pytest.param([*ROWS, ",10,11.25", ""], id="unlabelled-total"),
        pytest.param([ROWS[0], ",10,11.25", *ROWS[1:], ""], id="unlabelled-total-first"),
        pytest.param([*ROWS, "", "Counted on Monday", ""], id="footer"),
        pytest.param([*ROWS, '"two', 'lines",7,7.25', ""], id="quoted-line-end"),
        pytest.param(["Stock", "", *ROWS, ""], id="title"),
    ],
)
def test_a_file_gives_the_same_rows_after_others_as_alone(line_end, last):
    for number, lines in enumerate([[*ROWS, ""]] * 3 + [last]):
        Path(f"{number}.csv").write_bytes(line_end.join(lines).encode())
    with warnings.catch_warnings(action="ignore"):
        alone = [row for number in range(4) for row in rowmill.read(f"{number}.csv").to_pylist()]
        assert rowmill.read("*.csv").to_pylist() == alone


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_the_first_of_many_like_files_are_searched(monkeypatch, line_end):
    for number in range(10):
        Path(f"{number}.csv").write_bytes(line_end.join([*ROWS, ""]).encode())
    searched, search = [], reader.outline
    monkeypatch.setattr(reader, "outline", lambda content, *rest: searched.append(content) or search(content, *rest))
    assert (rowmill.read("*.csv").num_rows, len(searched)) == (50, 2)


def test_the_precedent_does_not_depend_on_which_files_were_read_before():
    """A worker of a cluster sees only some of them."""
    odd = [*ROWS[:3], "k,1,2,3,4,5,6", *ROWS[3:], *ROWS[1:]]
    for number, lines in enumerate([ROWS, ROWS, odd]):
        Path(f"{number}.csv").write_text("\n".join([*lines, ""]))
    (partition,) = rowmill.CsvReader("*.csv").inputs()[2].partitions()
    batch = partition.read()
    assert (batch.rows, [row.line for row in batch.malformed]) == (10, [4])


def test_a_record_that_lacks_its_first_cell_needs_no_search(monkeypatch):
    for number, lines in enumerate([ROWS, [*ROWS, ",7,7.25"], [ROWS[0], ",7,7.25", *ROWS[1:]]]):
        Path(f"{number}.csv").write_text("\n".join([*lines, ""]))
    searched, search = [], reader.outline
    monkeypatch.setattr(reader, "outline", lambda content, *rest: searched.append(content) or search(content, *rest))
    assert rowmill.read("*.csv").num_rows == 17
    assert {each.name for each in searched} == {"0.csv"}


def test_an_unlabelled_total_that_has_a_date_is_skipped_after_others_too():
    rows = ["item,day,count,price", *(f"item{n},2024-01-0{n},{n * 100},{n}.25" for n in range(1, 6))]
    for number, lines in enumerate([rows, rows, [*rows, ",2024-01-31,1500,16.25"], rows]):
        Path(f"{number}.csv").write_text("\n".join([*lines, ""]))
    assert rowmill.read("2.csv").num_rows == 5
    assert rowmill.read("*.csv").num_rows == 20
