import datetime as dt
import zoneinfo

import pytest

import rowmill


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Dublin", "Australia/Lord_Howe", "Asia/Kolkata"])
def test_clocks_change_in_any_year(tmp_path, zone):
    noons = [dt.datetime(year, month, 1, 12) for year in (1950, 2037, 2038, 2100, 9999) for month in (1, 7)]
    source, copy = tmp_path / "due.csv", tmp_path / "copy.csv"
    source.write_text("due\n" + "".join(f"{noon}\n" for noon in noons))
    rowmill.load(source, copy, timezone=zone)
    expected = [str(noon.replace(tzinfo=zoneinfo.ZoneInfo(zone))).replace("+00:00", "Z") for noon in noons]
    assert copy.read_text().splitlines()[1:] == expected
