"""Print what rowmill and the named extras require, for an environment that pip cannot fill in one step."""

import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def required_by(extras: list[str]) -> Iterator[str]:
    for extra in extras:
        for line in PROJECT["optional-dependencies"][extra]:
            yield from required_by(line[len("rowmill[") : -1].split(",")) if line.startswith("rowmill[") else [line]


if __name__ == "__main__":
    print(*dict.fromkeys([*PROJECT["dependencies"], *required_by(sys.argv[1:])]), sep="\n")
