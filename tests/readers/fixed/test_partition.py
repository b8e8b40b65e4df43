import random
from pathlib import Path

import pandas as pd
import pytest

import rowmill

TEXT = """\
Shelf  Pot name        Height  Fired
    1  Tall jug          31.5  2030-01-05
    2  Bowl                    2030-01-06
   13  Crème pot, old     7.0
"""


def read(text, **options):
    Path("in.txt").write_text(text, encoding="utf-8", newline="")
    return rowmill.read("in.txt", **options).to_pydict()


@pytest.mark.parametrize("partition_bytes", [9, 10_000])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_columns_are_found_with_spaces_and_gaps_in_them(partition_bytes, line_end):
    table = read(TEXT.replace("\n", line_end), partition_bytes=partition_bytes, add_source=True)
    assert table["Pot name"] == ["Tall jug", "Bowl", "Crème pot, old"]
    assert (table["Height"], table["source_line"]) == ([31.5, None, 7.0], [2, 3, 4])
    assert table["Fired"][2] is None


def test_what_pandas_prints_reads_back():
    for seed in range(25):
        rng = random.Random(seed)
        count = rng.randint(3, 40)
        frame = pd.DataFrame(
            {
                "shelf": [rng.randint(0, 10 ** rng.randint(1, 6)) for _ in range(count)],
                "pot": [rng.choice(["jug", "tall jug", "bowl with lid", "cup"]) for _ in range(count)],
                "height": [rng.randint(-999, 9999) / 4 for _ in range(count)],
            }
        )
        assert read(frame.to_string(index=False, col_space=14)) == frame.to_dict("list"), seed


def test_given_widths_need_no_spaces():
    table = read("007ash 12\n118elm  9\n", widths=[3, 4, 2], names=["code", "wood", "n"])
    assert table == {"code": ["007", "118"], "wood": ["ash", "elm"], "n": [12, 9]}
    with pytest.raises(rowmill.RowError, match=r"line 1.*runs past the last column"):
        read("007ash 12\n118elm  9\n", widths=[3, 4])
    with pytest.raises(rowmill.OptionError, match="widths"):
        read("x\n", widths=[3, 0])


def long_text(odd):
    rows = [f"{n % 90:>5}  {'jug':<10}  {n % 7:>6}\n" for n in range(20_000)]
    return "".join(["shelf  pot         height\n", *rows[:4000], odd + "\n", *rows[4000:]])


@pytest.mark.parametrize(
    ("odd", "expected"),
    [
        pytest.param("    1  tall jug       250", [1, "tall jug", 250], id="wider-than-any-seen"),
        pytest.param("    1  jug with a very long name  5", [1, "jug with a very long name", 5], id="pushed-aside"),
        pytest.param("shelf  pot         height", [40, "jug", 3], id="header-again"),
        pytest.param("-------------------------", [40, "jug", 3], id="drawn-line"),
    ],
)
def test_a_line_far_down_is_never_cut_through_a_value(odd, expected):
    assert [column[4000] for column in read(long_text(odd)).values()] == expected


def test_a_line_that_does_not_line_up_is_refused_and_can_be_replayed():
    odd = "this remark runs right across the columns"
    with pytest.raises(rowmill.RowError, match=r"line 4002.*does not line up.*widths"):
        read(long_text(odd))
    rowmill.load("in.txt", "db.sqlite", rejects="bad.jsonl")
    Path("bad.jsonl").write_text(Path("bad.jsonl").read_text().replace(odd, "   99  mug              8"))
    rowmill.replay("bad.jsonl", "db.sqlite")
    assert rowmill.read("db.sqlite").to_pylist()[-1] == {"shelf": 99, "pot": "mug", "height": 8}


def test_each_of_two_tables_has_its_own_columns():
    text = TEXT + "\nGlaze name   Kilos\nwood ash       4.5\ntin           12.0\nlead           0.5\n"
    assert read(text)["Shelf"] == [1, 2, 13]
    assert read(text, section=1) == {"Glaze name": ["wood ash", "tin", "lead"], "Kilos": [4.5, 12.0, 0.5]}


def test_a_log_whose_lines_start_alike_is_not_aligned():
    lines = [f"{100 + n} kiln{n % 9} lit {'at last ' * (n % 3)}today" for n in range(40)]
    lines[20:22] = ["7 door was  shut", "12345 shelf cracked"]
    lines[30] += "  twice"
    assert read("\n".join(lines)) == {"column_1": lines}


POTS = [("Crème brûlée", 12, "ash"), ("Jug", 7, "tin glaze"), ("Süßes Töpfchen", 130, "lead"), ("Cup", 41, "salt")]
JARS = [("東京の壺", 12, "灰"), ("Jug", 7, "tin"), ("茶碗", 130, "ｿｰﾀﾞ"), ("京都", 41, "salt")]


def padded(rows, encoding, unit, gap):
    def size(text):
        return len(text.encode(encoding) if unit == "bytes" else text)

    lines = [f"{pot}{' ' * (18 - size(pot))}{gap}{count:>3}{gap}{glaze}\n" for pot, count, glaze in rows]
    Path("in.txt").write_bytes("".join(lines).encode(encoding))


def rows_of(table):
    return [tuple(row.values()) for row in table.to_pylist()]


@pytest.mark.parametrize("unit", ["bytes", "characters"])
@pytest.mark.parametrize(
    ("rows", "encoding"),
    [
        pytest.param(POTS, "utf-8", id="latin"),
        pytest.param(JARS, "utf-8", id="japanese"),
        pytest.param(JARS, "shift_jis", id="shift-jis"),
        pytest.param(POTS, "cp1252", id="one-byte"),
        pytest.param(POTS[1::2] * 20_000 + POTS[:1] + POTS[1::2] * 2000, "utf-8", id="one-line-far-down"),
    ],
)
def test_the_lines_show_whether_places_count_bytes_or_characters(rows, encoding, unit):
    names = ["pot", "n", "glaze"]
    padded(rows, encoding, unit, "")
    assert rows_of(rowmill.read("in.txt", widths=[18, 3, 12], names=names, header=False, encoding=encoding)) == rows
    padded([("Töpfe", "n", "glaze") if encoding != "shift_jis" else names, *rows], encoding, unit, "  ")
    table = rowmill.read("in.txt", encoding=encoding)
    assert (table.column_names[1:], rows_of(table)) == (names[1:], rows)


def test_the_unit_can_be_given_where_no_line_shows_it():
    options = {"widths": [3, 9], "names": ["a", "b"], "header": False}
    assert read("éaxy\n", **options) == {"a": ["éax"], "b": ["y"]}
    assert read("éaxy\n", widths_in="bytes", **options) == {"a": ["éa"], "b": ["xy"]}
    with pytest.raises(rowmill.OptionError, match="characters, bytes or an encoding"):
        read("x\n", widths_in="inches")


def test_a_replay_counts_bytes_as_the_load_did():
    padded(JARS, "shift_jis", "bytes", "")
    options = {"widths": [18, 3, 12], "names": ["pot", "n", "glaze"], "header": False, "encoding": "shift_jis"}
    Path("in.txt").write_bytes(Path("in.txt").read_bytes().replace(b"130", b"1x0"))
    rowmill.load("in.txt", "db.sqlite", types={"n": "INT"}, rejects="bad.jsonl", **options)
    Path("bad.jsonl").write_text(Path("bad.jsonl").read_text().replace("1x0", "130"))
    rowmill.replay("bad.jsonl", "db.sqlite")
    assert rows_of(rowmill.read("db.sqlite"))[-1] == JARS[2]
