"""The short way in from Python, for what only looks at a source."""

import warnings
from typing import TYPE_CHECKING, Any, Unpack

import attrs

from rowmill.api import Path, infer
from rowmill.option_sorting import pipeline_for
from rowmill.pipeline.audit.audit import MAX_FAULTS, audit
from rowmill.pipeline.audit.result import CheckResult
from rowmill.pipeline.loading.spec import Progress
from rowmill.pipeline.pipeline import Pipeline
from rowmill.reports import standard_schemas
from rowmill.reports.check_report import refuse_other_file, write_report
from rowmill.reports.profile import Profile
from rowmill.schema.errors import OptionError, RowmillWarning
from rowmill.schema.options.declaring import as_path
from rowmill.writers.console.terminal import printable

if TYPE_CHECKING:
    from rowmill.keywords import ReadKeywords


def profile(source: Any, **options: "Unpack[ReadKeywords]") -> Profile:
    """Each column's statistics, from every row and in flat memory."""
    return Profile.load(pipeline_for(source, None, options)[0])


def check(
    source: Any, *, report: Path | None = None, max_faults: int = MAX_FAULTS, **options: "Unpack[ReadKeywords]"
) -> CheckResult:
    """Every fault of every row under `entity`. No data is written, and faults raise nothing.

    `report` names an .html or .csv file. `max_faults` is how many of each kind to list; all are counted.
    """
    pipeline = pipeline_for(source, None, options)[0]
    return checked(pipeline, None if report is None else as_path(report), max_faults)


def checked(pipeline: Pipeline, report: str | None, most: int | None, progress: Progress | None = None) -> CheckResult:
    if pipeline.settings.rejects or pipeline.settings.tolerance or pipeline.settings.skip_bad_files:
        raise OptionError("check leaves nothing out, so it takes no rejects, tolerance or skip_bad_files.")
    if report:
        refuse_other_file(report)
    result = audit(pipeline, MAX_FAULTS if most is None else most, progress)
    return attrs.evolve(result, notices=(*result.notices, *write_report(result, report))) if report else result


def table_schema(source: Any, **options: "Unpack[ReadKeywords]") -> dict[str, Any]:
    """The Frictionless Table Schema that every row of a source keeps. Notices arrive as `RowmillWarning`."""
    pipeline = pipeline_for(source, None, options)[0]
    receipt = pipeline.infer(thorough=True)
    document, notices = standard_schemas.table_schema(pipeline, receipt)
    for notice in (*receipt.notices, *notices):
        warnings.warn(printable(notice), RowmillWarning, stacklevel=2)
    return document


def json_schema(source: Any, **options: "Unpack[ReadKeywords]") -> dict[str, Any]:
    """The JSON Schema of a source's rows, once they are typed."""
    return standard_schemas.json_schema(infer(source, **options))
