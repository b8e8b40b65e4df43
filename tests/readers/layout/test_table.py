import datetime as dt
from pathlib import Path

import openpyxl
import pytest

import rowmill

KILNS = "kiln,loads,hours\nNorth,4,6.5\nSouth,12,18.25\nEast,7,9.0\n"
CLEAN = {"kiln": ["North", "South", "East"], "loads": [4, 12, 7], "hours": [6.5, 18.25, 9.0]}
GLAZES = "glaze,bought\nash,2030-01-05\ntin,2030-02-06\n"


def load(text, name="in.csv", **options):
    Path(name).write_text(text, encoding="utf-8", newline="")
    receipt = rowmill.load(name, "out.parquet", mode="replace", **options)
    return rowmill.read("out.parquet").to_pydict(), receipt


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        pytest.param("Site,Hill,\nRevised,2030-04-05,\n" + KILNS, ["Site Hill", "Revised 2030-04-05"], id="settings"),
        pytest.param(KILNS.replace("North", ",count,h\nNorth"), ["count h"], id="units"),
        pytest.param(KILNS + "Total,,33.75\n", ["Total 33.75"], id="total-with-a-gap"),
        pytest.param(
            KILNS + "Note: two firings failed\n1 Hours are rounded to a quarter\n", ["Note: two", "1 Hours"], id="notes"
        ),
        pytest.param(KILNS + '____\n"Hours:\nas logged"\nMay\n', ["____", "Hours:", "May"], id="under-a-line"),
        pytest.param(KILNS + "\nModel,K9\nSerial,A4\n", ["Model K9", "Serial A4"], id="settings-below"),
    ],
)
def test_what_is_not_loaded_is_quoted_and_counted(text, quoted):
    table, receipt = load(text)
    assert table == CLEAN
    assert all(words in " ".join(receipt.notices) for words in quoted)
    assert receipt.skipped_lines >= len(quoted)


def test_label_rows_describe_the_fields():
    text = KILNS.replace("North", "Its name,Firings,Time alight\n,count,h\nNorth")
    table, receipt = load(text)
    assert table == CLEAN
    assert [field.description for field in receipt.entity] == ["Its name", "Firings; count", "Time alight; h"]
    assert load(text, label_rows=0)[0]["loads"] == ["Firings", "count", "4", "12", "7"]
    assert load(KILNS, label_rows=1)[0]["kiln"] == ["South", "East"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        pytest.param("who,age\nAnn,forty\nBo,4\nCy,5\n", 3, id="one-word-over-one-typed-column"),
        pytest.param("who,age,size\nAnn,absent,absent\nBo,4,1\nCy,5,2\n", 3, id="words-for-no-value"),
        pytest.param("id,x,y\nA1,low,high\nA2,4,1\nA3,5,2\n", 3, id="a-code-like-the-rest"),
        pytest.param(KILNS + "Total,3,2.5\n", 4, id="a-total-that-fits-and-is-no-sum"),
        pytest.param(KILNS.replace("North", "1,2,3\nNorth"), 4, id="a-short-count"),
        pytest.param("v,n\n,0\ntrue,1\n", 2, id="a-zero-beside-a-gap"),
        pytest.param(KILNS + "West,,\n", 4, id="a-name-alone"),
        pytest.param(KILNS + "\nWest,soon,late\n", 4, id="a-bad-record-after-a-gap"),
        pytest.param("id,n\n1,1\n3,3\n2,2,2,2\n4,4\n", 3, id="one-long-row"),
        pytest.param("id,n\n1,x\n2,y\na,b,c,d,e,f,g,8\n", 2, id="one-long-row-at-the-end"),
    ],
)
def test_where_evidence_is_thin_the_row_stays(text, rows):
    table, receipt = load(text, rejects="bad.jsonl")
    assert (list(table), receipt.rows_written, receipt.skipped_lines) == (text.split("\n")[0].split(","), rows, 0)


def test_upper_rows_that_span_columns_are_joined():
    table, _ = load("Firings\n,Spring,,Autumn,\nkiln,loads,hours,loads,hours\nNorth,1,2.5,3,4.5\nSouth,5,6.5,7,8.5\n")
    assert list(table) == ["kiln", "Spring loads", "Spring hours", "Autumn loads", "Autumn hours"]


@pytest.mark.parametrize("repeats", [1, 400, 5000])
@pytest.mark.parametrize("between", ["", "\n", "\nGlazes in stock\n"])
def test_a_second_table_is_listed_and_can_be_picked(repeats, between):
    text = KILNS + KILNS.split("\n", 1)[1] * (repeats - 1) + between + GLAZES + "lead,2030-03-07\n" * (repeats - 1)
    table, receipt = load(text)
    assert table["loads"] == CLEAN["loads"] * repeats
    assert any("`section=1`" in notice and "'glaze bought'" in notice for notice in receipt.notices)
    assert receipt.skipped_lines == repeats + 2 + bool(between.strip())
    assert load(text, section=1)[0]["bought"][:2] == [dt.date(2030, 1, 5), dt.date(2030, 2, 6)]


def test_a_section_that_is_not_there():
    with pytest.raises(rowmill.OptionError, match="no section 1, as it has 1 table"):
        load(KILNS, section=1)


def test_a_summary_above_a_long_table_is_not_the_default():
    text = GLAZES + "\n" + KILNS + "West,1,2.5\n" * 40
    assert list(load(text)[0]) == list(CLEAN)
    assert list(load(text, section=0)[0]) == ["glaze", "bought"]


def test_a_wide_summary_whose_numbers_step_evenly_is_no_header():
    rows = [["span", *"abcdefghij"], *([f"day {n}", *(f"{n + at}.5" for at in range(10))] for n in range(4))]
    text = "".join(",".join(row) + "\n" for row in rows) + "\nFirings\n" + KILNS + "West,1,2.5\n" * 60
    assert list(load(text)[0]) == list(CLEAN)


def test_each_section_has_its_own_place_in_the_ledger():
    Path("in.csv").write_text(KILNS + "\n" + KILNS.replace("kiln,loads,hours", "oven,runs,time"))
    for section, names in ((0, ()), (1, list(CLEAN))):
        rowmill.load("in.csv", "db.sqlite", mode="append", section=section, names=names)
    assert rowmill.read("db.sqlite").num_rows == 6


def test_a_later_part_takes_the_names_of_an_earlier_one(write):
    write("parts/0.csv", *KILNS.split())
    for number in range(1, 12):
        write(f"parts/{number:02}x.csv", "West,1,2.5", "Yard,2,3.5")
    assert rowmill.read("parts").to_pydict()["kiln"].count("West") == 11
    write("parts/9.csv", "1,2030-01-01,x", "2,2030-01-02,y")
    assert "column_2" in rowmill.read("parts", union=True).column_names


@pytest.mark.parametrize("odd", ["Total,,33.75\n", "Source: the kiln book, page four\n", "\n" + GLAZES])
def test_a_file_with_the_last_ones_header_is_still_checked(write, odd):
    for number in range(4):
        write(f"many/{number}.csv", KILNS + odd * (number == 3), end="")
    assert rowmill.read("many", threads=1).to_pydict() == {name: values * 4 for name, values in CLEAN.items()}


def test_a_log_keeps_its_first_line_and_says_that_it_is_one_column():
    lines = ["[10:00:01] kiln lit", "[10:04:30] door was shut at last", "[11:15:00] too hot"]
    table, receipt = load("\n".join(lines), "kiln.log")
    assert table == {"column_1": lines}
    assert any("each line is one value" in notice for notice in receipt.notices)


@pytest.mark.parametrize("mark", ["::", "~|~", "|||", "\t|\t"])
def test_a_delimiter_of_several_characters(mark):
    assert load(KILNS.replace(",", mark))[0] == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("Firings\tPrinted in May\n\n" + KILNS.replace(",", "   "), id="a-tab-in-the-title"),
        pytest.param(KILNS.replace(",", "\t").replace("South", "South\t"), id="tabs-as-padding"),
        pytest.param(KILNS + "Total,,33.75\n---\nQuery: all kilns\nend\n", id="three-dashes"),
        pytest.param(KILNS + ">>> End of the firings <<<\n" * 40, id="a-long-footer"),
        pytest.param("```csv\n" + KILNS + "```\n", id="fenced"),
        pytest.param(KILNS.replace("North", ",as counted,\nNorth"), id="one-label"),
    ],
)
def test_the_body_decides_and_not_what_is_around_it(text):
    assert load(text, "in.txt")[0] == CLEAN


def test_the_same_header_under_a_title_that_fits_no_row_is_another_table():
    text = "week,loads\n1,4\n2,5\n\nBy the year\nweek,loads\n2030,9\n2031,8\n"
    assert (load(text)[0]["loads"], load(text, section=1)[0]["loads"]) == ([4, 5], [9, 8])


def test_the_delimiter_is_found_under_a_long_preface():
    preface = "Some words, on kilns\nand more of them\nwith, commas, anywhere\n" * 50
    table, _ = load(preface + KILNS.replace(",", ";") + "West;1;2.5\n" * 80, "in.txt")
    assert (list(table), len(table["kiln"])) == (list(CLEAN), 83)


def test_a_statements_closing_balance_is_no_record():
    text = "day,payee,amount\n2030-01-05,Balance transfer,4.5\n2030-01-06,Clay,2.5\nClosing balance,,7.0\n"
    assert load(text)[0]["amount"] == [4.5, 2.5]


def test_settings_that_fit_by_chance_are_no_records():
    assert load("Kiln data\n1,2,0.5\n3\nstart\n" + "1,2,3,4\n" * 5)[0]["column_4"] == [4] * 5


def test_a_quoted_space_at_either_end_of_one_column_is_a_value():
    assert load('v\n" "\nx\n" "\n')[0] == {"v": [" ", "x", " "]}


def test_years_alone_are_names():
    assert load("2029,2030\n5,6\n7,8\n")[0] == {"2029": [5, 7], "2030": [6, 8]}


def test_like_messages_at_the_end_of_a_log_are_not_a_table():
    lines = [f"{n} kiln {'very ' * (n % 4)}hot" for n in range(80)] + [f"{n} door was shut" for n in range(100, 180)]
    assert load("\n".join(lines), "kiln.log")[1].rows_written == 160


def test_a_comma_in_a_logs_times_parts_nothing():
    lines = ["2030-01-05 10:00:01,250 kiln lit", "2030-01-05 10:04:30,007 door shut, at last"]
    assert load("\n".join(lines), "kiln.log")[0] == {"column_1": lines}


def test_a_list_in_a_cell_does_not_outvote_the_delimiter():
    assert list(load("id,tags\n" + "7,a|b|c|d|e|f\n" * 30)[0]) == ["id", "tags"]


def test_explain_says_which_lines_were_taken_for_what(cli, write):
    write("in.csv", "Firings", *KILNS.split(), "", "Source: the kiln book")
    expected = "in.csv: 1 title line, line 1; the header, line 2; the rows, lines 3 to 5; 1 footer line, line 7."
    assert expected in cli("infer", "in.csv", "--explain").out


def workbook(name="a.xlsx", **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


ROWS = [list(CLEAN), *zip(*CLEAN.values(), strict=True)]


@pytest.mark.parametrize(
    "front",
    [
        {"Sheet1": [["Firings in the year"], [], ["Published by the kiln committee in May"]]},
        {"Contents": [["Sheet", "Subject"], ["Firings", "Loads and hours"]]},
        {"Cover": [["Firings"]], "Notes": [["No.", "Note"], [1, "Hours are rounded"], [2, "Two firings failed"]]},
    ],
)
def test_front_matter_is_not_the_default_sheet(front):
    assert rowmill.read(workbook(**front, Firings=ROWS)).to_pydict() == CLEAN


@pytest.mark.parametrize("name", ["Price index", "Customer info", "Sheet1"])
def test_a_small_table_of_text_is_not_front_matter(name):
    first = [["glaze", "recipe"], ["ash", "Two parts of ash to one of clay"], ["tin", "As it comes from the shop"]]
    assert rowmill.read(workbook(**{name: first}, Firings=ROWS)).column_names == ["glaze", "recipe"]


def test_a_range_picks_cells():
    name = workbook(Data=[["x"], *([9, *row, "aside"] for row in ROWS), [1, 2, 3, 4, 5]])
    assert rowmill.read(name, range="b2:D5").to_pydict() == CLEAN
    assert rowmill.read(name, range="C2:C").to_pydict() == {"loads": [4, 12, 7, 3]}
    with pytest.raises(rowmill.ReadError, match="K1:M9 of 'Data' are empty"):
        rowmill.read(name, range="K1:M9")
    with pytest.raises(rowmill.OptionError, match="B4:H90"):
        rowmill.read(name, range="D5:B2")


def test_an_append_keeps_to_the_sheet_in_the_ledger():
    rowmill.load(workbook("may.xlsx", Firings=ROWS), "db.sqlite", table="t", mode="append")
    june = workbook("june.xlsx", Plans=[ROWS[0], ["Yard", 99, 1.5]], Firings=ROWS[:2])
    rowmill.load(june, "db.sqlite", table="t", mode="append")
    rowmill.load(workbook("july.xlsx", July=[ROWS[0], ["West", 1, 2.5]]), "db.sqlite", table="t", mode="append")
    assert rowmill.read("db.sqlite")["kiln"].to_pylist() == [*CLEAN["kiln"], "North", "West"]
    assert rowmill.load(june, "db.sqlite", table="t", mode="replace").rows_written == 1
    assert rowmill.read("db.sqlite")["kiln"].to_pylist() == ["Yard"]


@pytest.mark.parametrize(
    ("last", "rows"),
    [("Total Eclipse,5,", 4), ("Total fired,23,", 3), ("Total,5,", 3), ("Subtotal,,33.75", 3)],
)
def test_a_name_that_starts_with_total_needs_numbers_that_could_be_sums(last, rows):
    table, receipt = load(f"{KILNS}{last}\n")
    assert len(table["kiln"]) == rows
    assert last.split(",")[0] in receipt.notices[0]


def test_a_remark_about_a_total_is_a_record():
    assert load("id,note,cost\n1,ok,5\n2,ok,6\n3,total loss of the load,\n")[0]["id"] == [1, 2, 3]


def test_an_average_under_numbered_rows_is_no_record():
    assert load("run,heat\n1,900\n2,950\n3,970\nMean,940\n")[0] == {"run": [1, 2, 3], "heat": [900, 950, 970]}


def test_a_header_that_names_no_typed_column_is_doubted_aloud():
    assert "`header=False`" in load("North,wood,\nSouth,gas,3\nEast,coal,4\n")[1].notices[0]


def test_a_header_wrapped_under_an_empty_corner():
    table, receipt = load(",Peak,Total\nkiln,heat,time\n,(C),(h)\nNorth,900,6.5\nSouth,950,7.5\nEast,970,8.5\n")
    assert list(table) == ["kiln", "Peak heat", "Total time"]
    assert receipt.entity["Peak heat"].description == "(C)"


def test_a_pivot_tables_name_for_its_row_labels():
    records = "".join(f"K10{n},{n * 7 % 5},{n}.5\n" for n in range(8))
    assert list(load("Fuel,wood,gas\nKiln code,,\n" + records)[0]) == ["Fuel Kiln code", "wood", "gas"]
    assert load("Fuel,wood,gas\nK1,,\n" + records)[0]["Fuel"][0] == "K1"


def test_upper_names_above_a_blank_line():
    top = "Kiln,Loads,,,Hours,,\n,Wood,,,Gas,,\n\n,2028,2029,2030,2028,2029,2030\n"
    table, _ = load(top + "North,1,5,2,7,3,3\nSouth,4,4,9,1,8,2\nEast,7,1,6,6,2,5\n")
    assert table["Hours Gas 2029"] == [3, 8, 2]


def test_settings_of_many_widths_hold_no_header():
    settings = "RUN;7\nLOC;yard;north;kiln;a;b\nCAL;1;2\nSYS;k;l;m;n\nA;b\nB;c\nC;d\nD;e\n[DATA]\n"
    table, _ = load(settings + "".join(f"{n};{n * 7 % 9};ok;x\n" for n in range(9)), "in.txt")
    assert (len(table), table["column_1"]) == (4, list(range(9)))


def test_a_long_summary_yields_to_a_table_ten_times_its_size():
    assert list(load(GLAZES + "lead,2030-03-07\n" * 15 + "\n" + KILNS + "West,1,2.5\n" * 150)[0]) == list(CLEAN)


@pytest.mark.parametrize("titles", ["Table 2. Autumn\nBy kiln\n", "Autumn,,(in hours),,,,\n\n"])
def test_the_same_header_under_new_titles_is_another_table(titles):
    def table(n):
        return "kiln,a,b,c,d,e,f\n" + "".join(f"{name},{n},4,1,7,2,9\n" for name in ("North", "South", "East"))

    text = f"Table 1. Spring\nBy kiln\n{table(1)}\n{titles}{table(2)}"
    assert (load(text)[0]["a"], load(text, section=1)[0]["a"]) == ([1] * 3, [2] * 3)


def test_a_second_table_may_start_with_a_caption():
    text = KILNS + "\nglaze,jars,cost,weight\nIn the shed,,,\n" + "ash,1,2.5,3\ntin,4,5.5,6\n" * 2
    assert load(text)[0] == CLEAN
    assert load(text, section=1)[0]["jars"] == [None, 1, 4, 1, 4]


def test_a_sheets_repeated_header_is_skipped():
    receipt = rowmill.load(workbook(Data=ROWS + ROWS), "out.parquet")
    assert rowmill.read("out.parquet")["loads"].to_pylist() == CLEAN["loads"] * 2
    assert "repeat the header were skipped: 1" in receipt.notices[0]


def test_one_number_among_many_units_does_not_make_a_record():
    rows = [[f"c{n}" for n in range(30)], ["kg"] * 29 + [20], *([n * at % 7 for at in range(30)] for n in range(3, 7))]
    assert rowmill.read(workbook(Data=rows))["c1"].to_pylist() == [3, 4, 5, 6]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(KILNS.replace("North", "***\nNorth"), id="stars-under-the-header"),
        pytest.param("; a; b\n; c; d\n;e; f\n; g; h\n; i; j\n" + KILNS.replace(",", "  "), id="semicolon-comments"),
        pytest.param(
            "\tkiln\tloads  hours\n\t" + KILNS.split("\n", 1)[1].replace(",", "\t").replace("\n", "\n\t"), id="indented"
        ),
    ],
)
def test_an_instruments_punctuation(text):
    assert load(text, "in.txt")[0] == CLEAN


def test_a_name_and_a_fraction_are_two_columns_but_a_room_is_one():
    towns = "".join(f"{name} {n}.5\n" for n, name in enumerate(["Oslo", "Bern", "Riga", "Rome", "Graz"]))
    assert load(towns, "in.txt")[0]["column_2"] == [0.5, 1.5, 2.5, 3.5, 4.5]
    assert len(load("".join(f"Room {n}.5\n" for n in range(6)), "in.txt")[0]) == 1


def test_strokes_under_the_names_set_the_columns():
    text = "kiln no  fuel\t  heat\n-------- -------- ----\n"
    text += "0012 907 wood      900\n0013 908 gas       950\n0014 909 coal      970\n"
    assert load(text, "in.txt")[0] == {
        "kiln no": ["0012 907", "0013 908", "0014 909"],
        "fuel": ["wood", "gas", "coal"],
        "heat": [900, 950, 970],
    }


def test_a_header_with_a_word_for_each_column_need_not_line_up():
    text = "kiln.number  loads.in.the.week  hours.alight  peak.heat\n"
    text += "".join(f"{n:4} {n * 7:3} {n + 0.5:12} {900 + n:9}\n" for n in range(1, 9))
    assert list(load(text, "in.txt")[0]) == text.split()[:4]


@pytest.mark.parametrize("count", [8, 45])
def test_a_short_delimited_table_under_long_settings(count):
    settings = "".join(f"Probe {n} : set to {'high ' * (n % 3)}\nRange (V)     {n}.5       \n" for n in range(30))
    rows = "".join(f"{n}\t{n * 7 % 9}.5\t{900 + n}\n" for n in range(count))
    assert load(f"{settings}\nrun\thours\theat\t\n{rows}", "in.dat")[0]["run"] == list(range(count))


@pytest.mark.parametrize(("bar", "rule"), [("|", "+-------+-------+-------+"), ("│", "├───────┼───────┼───────┤")])
def test_a_boxed_table_with_a_line_between_its_rows(bar, rule):
    rows = ("".join(f"{bar} {cell:5} " for cell in line.split(",")) + bar for line in KILNS.split())
    assert load(rule + "\n" + "".join(f"{row}\n{rule}\n" for row in rows), "in.txt")[0] == CLEAN


def test_a_tab_after_a_closing_quote_is_no_delimiter():
    text = "day,cost,unit,left,end\n" + 'Mon,"-1.00"\t,EUR,"1,200.50"\t,x\n' * 3
    assert load(text)[0]["left"] == [1200.5] * 3


def test_a_last_row_as_short_as_the_rest_is_not_cut_off():
    assert load(KILNS.replace("hours", "hours,remark").rstrip())[0] == CLEAN | {"remark": [None] * 3}


def test_escapes_are_tried_before_apostrophes():
    row = '"1";"a\\";\n\'b\';c\n\\"";"2"\n'
    assert load('"id";"text";"n"\n' + row * 5)[0]["text"] == ["a\";\n'b';c\n\""] * 5


@pytest.mark.parametrize("mark", ["END_DATA", "%endofdata", "EOF"])
def test_a_mark_for_the_end_is_a_footer(mark):
    assert load(f"depth,heat,flag\n1,4.5,0\n2,5.5,1\n3,6.5,0\n{mark}\n")[0]["depth"] == [1, 2, 3]


def test_a_first_cell_longer_than_the_sample_does_not_choose_the_delimiter():
    text = "a\tb\n" * 30_000
    assert load(f'id;text\n1;"{text}"\n2;x\n')[0] == {"id": [1, 2], "text": [text, "x"]}


def test_units_over_every_other_column():
    table, receipt = load("p,pf,t,tf,s,sf\nDBAR,,ITS,,PSS,\n" + "3.5,1,4.5,1,31.5,2\n" * 3)
    assert (table["t"], receipt.entity["t"].description) == ([4.5] * 3, "ITS")


def test_settings_nearly_as_wide_as_the_table_are_still_titles():
    text = "Probe,K,mV\nRange,low,auto\nFilter,off,none\nkiln,loads,hours,heat\n" + "North,4,6.5,900\n" * 4
    assert list(load(text)[0]) == [*CLEAN, "heat"]


ALIGNED_KILNS = "kiln     loads   hours\nNorth        4     6.5\nSouth       12   18.25\nEast         7     9.0\n"


@pytest.mark.parametrize(
    "stray", [";BODY", "(not yet checked)", "# hours are rounded", "START_OF_DATA", "Note: hours are rounded"]
)
@pytest.mark.parametrize(("text", "name"), [(KILNS, "in.csv"), (ALIGNED_KILNS, "in.txt")])
def test_a_remark_under_the_header_is_no_row(text, name, stray):
    table, receipt = load(text.replace("North", stray + "\nNorth"), name)
    assert table == CLEAN
    assert stray in receipt.notices[0]


@pytest.mark.parametrize("name", ["Old yard", "The old yard behind the mill"])
def test_a_first_record_with_only_its_name_is_no_remark(name):
    assert load(KILNS.replace("North", name + "\nNorth"))[0]["kiln"] == [name, *CLEAN["kiln"]]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (
            "Name of,Loads,Hours\nthe,fired,at\nkiln,here,heat\n",
            ["Name of the kiln", "Loads fired here", "Hours at heat"],
        ),
        (
            ",Count,\n,of loads,\n,put in,Hours\nkiln,by hand,lit\n",
            ["kiln", "Count of loads put in by hand", "Hours lit"],
        ),
    ],
)
def test_names_that_run_on_over_many_rows_are_joined(header, names):
    table, _ = load(header + KILNS.partition("\n")[2])
    assert table == dict(zip(names, CLEAN.values(), strict=True))


def test_tables_side_by_side_get_a_notice_and_lose_no_row():
    text = "kiln,loads,,glaze,kilos\nNorth,4,,ash,1.5\nSouth,12,,tin,2.5\n,,,salt,3.5\n"
    table, receipt = load(text)
    assert table["glaze"] == ["ash", "tin", "salt"]
    assert '`columns=["kiln", "loads"]`' in receipt.notices[0]
    assert load(text, columns=["kiln", "loads"])[0]["loads"] == [4, 12, None]


def test_a_spacer_between_columns_of_numbers_parts_no_tables():
    assert not load("kiln,loads,,hours,fuel\nNorth,4,,6.5,1\nSouth,12,,18.25,2\n")[1].notices


def test_signed_fractions_are_numbers_however_they_are_padded():
    table, _ = load("north,east,dial,code\n+51.125,-002.75,+4417,04.50\n+48.375,+013.50,+3361,07.25\n")
    assert table == {
        "north": [51.125, 48.375],
        "east": [-2.75, 13.5],
        "dial": ["+4417", "+3361"],
        "code": ["04.50", "07.25"],
    }


FIRINGS = "".join(f"the kiln that stands in yard number {at},{at},1.5\n" for at in range(25_000))


def test_a_table_in_the_middle_of_a_long_file_is_not_rows_of_the_first():
    text = f"kiln,loads,hours\n{FIRINGS}\nglaze,kilos,price\n{FIRINGS}"
    table, receipt = load(text)
    assert table["loads"] == list(range(25_000))
    assert "`section=1` for lines 25,003 to 50,003" in receipt.notices[0]
    assert list(load(text, section=1)[0]) == ["glaze", "kilos", "price"]
    assert rowmill.read("in.csv", limit=30_000).num_rows == 25_000


def test_a_middle_table_of_another_width_leads_to_section():
    text = f"kiln,loads,hours\n{FIRINGS}\n{GLAZES}\nkiln,loads,hours\n{FIRINGS}"
    with pytest.raises(rowmill.RowError, match="section=0"):
        load(text)
    assert load(text, section=1)[0]["glaze"] == ["ash", "tin"]


def test_a_bad_record_after_a_blank_line_ends_no_long_table():
    table, _ = load(f"kiln,loads,hours\n{FIRINGS}\nAnnex,some,2.5\n{FIRINGS}")
    assert len(table["kiln"]) == 50_001
