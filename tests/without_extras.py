"""A pytest plugin that skips whatever fails for want of a package, on a Python for which some have no wheel."""

import re

import pytest


def skipped_if_lacking(report, path):
    # The words are searched, since the error may have come from another process or through rowmill's own message.
    lacking = report.failed and re.search(
        r"No module named \W+(?!rowmill\b)(\w+)", f"{report.longrepr}{report.sections}"
    )
    if lacking:
        report.outcome, report.longrepr = "skipped", (str(path), 0, f"Skipped: {lacking[1]} is not installed")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return skipped_if_lacking((yield), collector.path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return skipped_if_lacking((yield), item.path)
