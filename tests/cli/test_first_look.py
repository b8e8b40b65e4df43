import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

import rowmill


def at_a_terminal(*words, lines=20, columns=60):
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (lines, columns))
    environment = {name: value for name, value in os.environ.items() if name not in ("LINES", "COLUMNS")}
    process = subprocess.Popen([sys.executable, "-m", "rowmill", *words], stdout=terminal, env=environment)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while block := os.read(reader, 65536):
            shown += block
    os.close(reader)
    assert process.wait() == 0
    return shown.decode().splitlines()


def test_show_fits_the_screen_and_counts_every_row(write):
    header = "id,note," + ",".join(f"reading_{n}" for n in range(9))
    write("a.csv", header, *(f"{row},\x1b[31m{'long ' * 30}" + ",1234.5" * 9 for row in range(4321)))
    lines = at_a_terminal("show", "a.csv")
    assert len(lines) < 20
    assert max(map(len, lines)) <= 60
    assert lines[1].split()[:3] == ["INT", "STRING", "DOUBLE"]
    assert lines[3].split()[:3] == ["0", "\\x1b[31mlon…", "1234.5"]
    assert lines[-3] == "4,321 rows, of which 13 are shown. 11 columns."
    assert lines[-2].startswith("Not shown: reading_3 DOUBLE")


def test_a_terminal_still_gets_the_dump_on_request(write):
    assert at_a_terminal("show", write("a.csv", "n", "1"), "--format", "dump")[-1] == "1 records"


def test_help_opens_with_examples_and_groups_the_rest(cli):
    headings = [line for line in cli("load", "--help").out.splitlines() if line.endswith(":") and line[0] != " "]
    assert headings[:2] == ["Examples:", "Common options:"]
    assert "Writing tiledb:" in headings


def test_another_tools_name_for_an_option_gets_ours(cli, write):
    write("a.csv", "n", "1")
    assert "`--columns A,B`" in cli("load", "a.csv", "a.parquet", "--usecols", "n").err
    with pytest.raises(rowmill.OptionError, match="`delimiter="):
        rowmill.read("a.csv", sep=";")
    with pytest.raises(rowmill.OptionError, match="`nulls"):
        rowmill.run(write("p.yaml", "input: {path: a.csv, na_values: x}", "output: console"))


def test_an_example_of_our_option_does_not_pose_as_the_value_that_was_meant(cli):
    assert "Use ours, as in `--mode append`." in cli("load", "a.csv", "a.sqlite", "--if-exists", "replace").err


def test_help_gives_the_modes_and_no_option_that_a_command_refuses(cli):
    assert "--mode create|append|replace|merge" in cli("load", "--help").out
    checking = cli("check", "--help").out
    assert not any(flag in checking for flag in ("rejects", "--tolerance", "--skip-bad-files", "--dry-run"))
    assert cli("show", "a.csv", "--dry-run").code == 2


def test_a_load_with_one_path_asks_for_both(cli):
    assert "give both SOURCE and DEST." in cli("load", "a.csv").err


@pytest.mark.parametrize("destination", ["a.parquet", "a.sqlite"])
def test_a_destination_that_exists_gets_a_flag_to_paste(cli, write, destination):
    rowmill.load(write("a.csv", "n", "1"), destination)
    assert "`--mode replace`" in cli("load", "a.csv", destination).err


def test_faults_show_a_pattern_and_a_unit_as_the_entity_has_them(cli, write):
    write("a.csv", "code,price", "x,€1", "7,$2")
    fields = r"- {name: code, type: STRING, pattern: '\d'}", "- {name: price, type: INT, unit: €}"
    write("e.yaml", "fields:", *fields)
    write("b.csv", "code,price", "x,€1")
    assert r"'x' does not match '\d'" in cli("load", "b.csv", "b.parquet", "--entity", "e.yaml").err
    assert "Must be a whole number, in €." in cli("check", "a.csv", "--entity", "e.yaml").out


def test_history_and_undo_find_the_table_that_a_definition_loads(cli, write):
    rowmill.load(write("a.csv", "n", "1"), "a.sqlite", table="other")
    write("job.yaml", "input: a.csv", "output: {path: a.sqlite, table: t, mode: append, replace_by: n, track: true}")
    rowmill.run("job.yaml")
    assert "a.csv" in cli("history", "job.yaml").out
    assert "Deleted 1 row" in cli("undo", "job.yaml").err
    assert [rowmill.read("a.sqlite", table=name).num_rows for name in ("t", "other")] == [0, 1]
    assert "loads 0 stores" in cli("history", write("file.yaml", "input: a.csv", "output: a.parquet")).err


def test_a_value_that_does_not_fit_an_entity_is_told_that_the_entity_decides(cli, write):
    write("a.csv", "n", "1", "2", "two")
    words = ["load", "a.csv", "a.parquet", "--entity", "e.yaml", "--type", "n=STRING"]
    write("e.yaml", "fields: [{name: n, type: INT}]")
    assert "change its type in the entity" in cli(*words[:-2]).err
    assert "declared STRING, but the entity has it as INT" in cli(*words).err
    write("e.yaml", "fields: [{name: n, type: STRING}]")
    assert cli(*words).code == 0


def test_the_json_of_a_check_spells_advice_for_the_shell(cli, write):
    write("a.csv", "Counts in May", "", "n,m", "1,2", "3,4")
    write("e.yaml", "fields: [{name: n, type: INT}, {name: m, type: INT}]")
    assert "`--skip-rows N`" in cli("check", "a.csv", "--entity", "e.yaml", "--json").out
