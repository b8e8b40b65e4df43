"""Cells whose meaning lies in their format, their formula or their neighbours."""

import datetime as dt
import subprocess
import sys
import zipfile

import openpyxl
import pytest
import xlsxwriter
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from typed_files import read_with_notices

import rowmill
from rowmill.readers.excel import package

HOUR = dt.timedelta(hours=1)


def saved(cells, number_format=None, merged=(), mac=False):
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904 if mac else book.epoch
    for row in [("id", "v"), *enumerate(cells)]:
        book.active.append(row)
    for cell in book.active["B"][1:] if number_format else ():
        cell.number_format = number_format
    for each in merged:
        book.active.merge_cells(each)
    book.save("a.xlsx")
    return "a.xlsx"


@pytest.mark.parametrize("mac", [False, True])
@pytest.mark.parametrize(
    ("cells", "number_format", "expected"),
    [
        ([dt.date(1789, 7, 14), dt.date(2001, 2, 3)], None, [dt.date(1789, 7, 14), dt.date(2001, 2, 3)]),
        ([dt.datetime(1870, 1, 2, 6)], None, [dt.datetime(1870, 1, 2, 6)]),
        ([0.25, -0.125, "-"], "hh:mm", [6 * HOUR, -3 * HOUR, None]),
        ([0.25, 1.5], "h:mm:ss", [6 * HOUR, 36 * HOUR]),
        ([0.25, 0.5], "h:mm", [dt.time(6), dt.time(12)]),
        ([2.25, "#N/A", -0.5], "[h]:mm", [54 * HOUR, None, -12 * HOUR]),
        ([42, 123456, None], "0000", ["0042", "123456", None]),
        ([1234567], r"000\-00\-0000", ["001-23-4567"]),
        ([4242, 5], "0.00", [4242, 5]),
        ([1.23456789012345e17, 7], None, [123456789012345000, 7]),
        ([1e300, 2.5], None, [1e300, 2.5]),
    ],
)
def test_a_cell_is_what_the_sheet_shows(cells, number_format, expected, mac):
    assert rowmill.read(saved(cells, number_format, mac=mac))["v"].to_pylist() == expected


def test_every_digit_that_an_exporter_wrote_is_kept():
    with zipfile.ZipFile(saved([555, 6])) as old, zipfile.ZipFile("b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b">555<", b">9007199254740993<"))
    assert rowmill.read("b.xlsx")["v"].to_pylist() == [2**53 + 1, 6]


@pytest.mark.parametrize("number_format", [None, "00"])
def test_a_cell_merged_downwards_fills_its_rows(number_format):
    table, notices = read_with_notices(saved([11, None, None, None, 12, None], number_format, ["B2:B4", "B6:B7"]))
    assert table["v"].to_pylist() == [11, 11, 11, None, 12, 12]
    assert "'B3', 'B4', 'B7'" in notices


@pytest.mark.parametrize("block_bytes", [7, 2**20])
def test_formulas_that_were_never_calculated_are_named(monkeypatch, block_bytes):
    monkeypatch.setattr(package, "BLOCK_BYTES", block_bytes)
    table, notices = read_with_notices(saved([4, "=A3+1", 6]))
    assert table["v"].to_pylist() == [4, None, 6]
    assert "1 formula never calculated, so null: 'B3'" in notices


@pytest.mark.parametrize(("results", "expected"), [((0, 0), [None, None]), ((0, 3), [0, 3])])
def test_zeros_that_stand_in_for_results_are_no_values(results, expected):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "v"])
        for row, result in enumerate(results, 1):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, f"=A{row + 1}*3-3", None, result)
    assert rowmill.read("a.xlsx")["v"].to_pylist() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="reads its memory as Linux lists it")
def test_a_far_cell_costs_no_memory():
    book = openpyxl.load_workbook(saved([1, 2]))
    book.active["XFD1048576"] = "x"
    book.save("a.xlsx")
    # getrusage would count the memory of the process that started this one.
    peak = "open('/proc/self/status').read().split('VmHWM:')[1].split()[0]"
    program = f"import rowmill; print(rowmill.read('a.xlsx')['v'][1], {peak})"
    value, kilobytes = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.split()
    assert value == b"2"
    assert int(kilobytes) < 2**20


def test_an_opendocument_sheet_is_read():
    space = "urn:oasis:names:tc:opendocument:xmlns"
    rows = "".join(
        "<table:table-row>"
        f'<table:table-cell office:value-type="string" office:string-value="{each}"/></table:table-row>'
        for each in ("v", "4", "-", "6")
    )
    with zipfile.ZipFile("a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content xmlns:office="{space}:office:1.0" xmlns:table="{space}:table:1.0">'
            f'<table:table table:name="s">{rows}</table:table></office:document-content>',
        )
    assert rowmill.read("a.ods")["v"].to_pylist() == [4, None, 6]
