import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def versions(requirements, sign):
    found = (re.match(rf"([\w-]+)(?:\[\w+\])?{sign}([\d.]+)", line) for line in requirements)
    return {match[1]: re.sub(r"(\.0)+$", "", match[2]) for match in found if match}


def test_the_lowest_versions_tested_are_the_lowest_allowed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [line for name, lines in project["optional-dependencies"].items() if name != "dev" for line in lines]
    tested = versions((ROOT / ".ci/lowest.txt").read_text(encoding="utf-8").splitlines(), "==")
    assert "pyarrow" in tested
    assert tested == versions(project["dependencies"] + extras, ">=")
