"""The commands that write rows: load, run and replay."""

from typing import Any

import click

from rowmill import api
from rowmill.cli.flags import READING, RUNNING, WRITING, free_pairs
from rowmill.cli.group import command, entity_option, format_option, sources_argument
from rowmill.cli.outcome import json_option, quiet_option, report, run_job
from rowmill.cli.progress import progress_bar
from rowmill.option_sorting import pipeline_for
from rowmill.pipeline.receipt import Receipt


@command(
    READING,
    WRITING,
    RUNNING,
    examples=(
        "load orders.csv orders.parquet",
        "load exports/ shop.duckdb --table orders --mode append --rejects bad.jsonl",
        "load prices.xlsx postgresql://localhost/shop --table prices --mode merge --key sku",
    ),
)
@sources_argument
@click.argument("destination", metavar="DEST")
@entity_option
@format_option
@click.option("--to-format", metavar="NAME", help="The destination's format, if its extension does not tell.")
@json_option
@quiet_option
def load(sources: tuple[str, ...], destination: str, as_json: bool, quiet: bool, **options: Any) -> int:
    """Load sources into a file or store, whole or not at all.

    DEST ends in .parquet .arrow .csv .jsonl .xlsx .npz .duckdb .sqlite .tiledb or .delta, or in / for a folder of
    Parquet files, or is a postgresql://, mysql:// or vertica:// address.

    Where the source and DEST both have an option, write --from-table or --to-table to say which.
    """
    pipeline, writing = pipeline_for(list(sources), destination, options)
    return report(run_job(pipeline.write(destination, **writing), as_json, quiet), as_json, quiet)


@command(RUNNING)
@click.argument("definition", metavar="FILE.yaml")
@click.option(
    "--set",
    "texts",
    metavar="PATH=VALUE",
    multiple=True,
    callback=free_pairs,
    help="Override a key for this run, as in output.mode=replace.",
)
@entity_option
@json_option
@quiet_option
def run(
    definition: str, texts: dict[str, str] | None, entity: str | None, as_json: bool, quiet: bool, **settings: Any
) -> int:
    """Run a pipeline definition. With --dry-run, validate it against the data."""
    from rowmill.pipeline.definition import load_definition
    from rowmill.pipeline.overrides import read_value

    def work() -> Receipt:
        overrides = {path: read_value(path, text) for path, text in (texts or {}).items()}
        pipeline = load_definition(definition, set=overrides).using(**_given(settings))
        return run_job(pipeline.convert(entity) if entity else pipeline, as_json, quiet)

    return report(api.advised_in_yaml(work), as_json, quiet)


@command(RUNNING)
@click.argument("rejects_file", metavar="REJECTS")
@click.argument("target", metavar="DEST|FILE.yaml")
@click.option("--table", metavar="NAME", help="The table that the rows were rejected from.")
@click.option("--schema", metavar="NAME", help="Its schema.")
@click.option("--again", is_flag=True, help="Land them even over what later loads stored.")
@click.option("--mode", type=click.Choice(["append", "merge"]), help="How to add them.")
@click.option("--children", is_flag=True, default=None, help="Load their lists into the table's child tables.")
@click.option("--evolve", is_flag=True, default=None, help="Let the rows widen the stored types.")
@entity_option
@json_option
@quiet_option
def replay(rejects_file: str, target: str, again: bool, as_json: bool, quiet: bool, **options: Any) -> int:
    """Load the rows that you have mended in a rejects file, once each. The rest stay in the file."""
    with progress_bar(not quiet) as progress:
        receipt = api.replay_pipeline(target, _given(options)).replay(rejects_file, again=again, progress=progress)
    return report(receipt, as_json, quiet)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
