"""rowmill profile."""

from pathlib import Path
from typing import Any

import click

from rowmill.cli.flags import READING, RUNNING
from rowmill.cli.group import command, entity_option, format_option, pipeline_of, sources_argument
from rowmill.cli.messages import say, say_notices
from rowmill.cli.outcome import PARTIAL
from rowmill.cli.progress import progress_bar
from rowmill.pipeline.pipeline import Pipeline
from rowmill.schema.errors import OptionError
from rowmill.schema.options.declaring import as_path
from rowmill.schema.passwords import without_passwords


@command(READING, RUNNING, examples=("profile orders.csv", "profile 'exports/*.csv' --html exports.html"))
@sources_argument
@click.option("--json", "as_json", is_flag=True, help="Print the statistics as JSON.")
@click.option("--html", metavar="FILE", help="Write them as one self-contained page.")
@format_option
@entity_option
def profile(sources: tuple[str, ...], as_json: bool, html: str | None, **options: Any) -> int:
    """Print each column's statistics."""
    import shutil

    from rowmill.pipeline.dataset import Dataset

    if html:
        _refuse_other_file(html)
    pipeline, title = pipeline_of(sources, options), without_passwords(", ".join(sources))
    if pipeline.has_tables:
        return _profile_each(pipeline, title, as_json, html)
    with progress_bar() as progress:
        dataset = Dataset.load(pipeline, progress=progress)
    say_notices(dataset.notices)
    if html:
        from rowmill.reports.profile_html import profile_html

        _write_page(html, profile_html(dataset, title))
    if as_json:
        from rowmill.reports.profile_json import profile_json

        click.echo(profile_json(dataset))
    elif not html:
        from rowmill.reports.profile_text import profile_text

        click.echo(profile_text(dataset, shutil.get_terminal_size((120, 24)).columns))
    return PARTIAL if dataset.bad_files else 0


def _profile_each(pipeline: Pipeline, title: str, as_json: bool, html: str | None) -> int:
    import json
    import shutil

    from rowmill.pipeline.dataset import Dataset
    from rowmill.pipeline.proposals.propose import propose
    from rowmill.reports.profile_json import profile_json
    from rowmill.reports.profile_text import profile_text
    from rowmill.reports.tables_html import tables_html

    notices: list[str] = []
    with progress_bar() as progress:
        datasets = {name: Dataset.load(table, progress=progress) for name, table in pipeline.split(notices).items()}
        schema, evidence, _ = propose(pipeline, progress=progress)
    say_notices([*notices, *(f"{name}: {notice}" for name, dataset in datasets.items() for notice in dataset.notices)])
    if html:
        _write_page(html, tables_html(datasets, schema, evidence, notices, title))
    if as_json:
        tables = {name: json.loads(profile_json(dataset)) for name, dataset in datasets.items()}
        click.echo(json.dumps({"tables": tables, "schema": schema.to_dict()}, indent=2))
    elif not html:
        for name, dataset in datasets.items():
            say([f"{name}:", *(f"  {line}" for line in evidence[name])])
            click.echo(profile_text(dataset, shutil.get_terminal_size((120, 24)).columns) + "\n")
    return PARTIAL if any(dataset.bad_files for dataset in datasets.values()) else 0


def _write_page(path: str, page: str) -> None:
    from rowmill.writers.atomic.whole_file import replacing

    with replacing(as_path(path)) as file:
        file.write(page.encode(errors="replace"))
    say([f"Wrote {path}."], error=True)


def _refuse_other_file(page: str) -> None:
    """`profile --html *.csv` would take the first file for the page's name."""
    file = Path(as_path(page))
    if file.is_file() and file.suffix.lower() not in (".html", ".htm"):
        raise OptionError(
            f"{page} exists and is not a web page, so it is left as it is. Give --html a name that ends in .html."
        )
