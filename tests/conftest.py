import os
from collections import Counter
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# deltalake ignores that, so its look-ups are sent to a closed port of this machine.
os.environ["AWS_METADATA_ENDPOINT"] = "http://127.0.0.1:9"


def pytest_terminal_summary(terminalreporter):
    """The commonest reasons for skipping, in place of a line for each test. `-rs` lists them all."""
    skipped = terminalreporter.stats.get("skipped", ())
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    for reason, count in reasons.most_common(5):
        terminalreporter.write_line(f"{count} skipped: {reason}")


class Finished(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capfd):
    """Run the command in this process."""
    from rowmill.cli.program import run

    def invoke(*words):
        capfd.readouterr()
        code = run([str(word) for word in words])
        return Finished(code, *capfd.readouterr())

    return invoke


@pytest.fixture
def write(tmp_path):
    """Write lines to a file in the scratch folder, and give its name."""

    def write_lines(name, *lines, end="\n", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes("".join(line + end for line in lines).encode(encoding))
        return name

    return write_lines
