"""rowmill infer."""

from pathlib import Path
from typing import Any

import click

from rowmill import api
from rowmill.cli.flags import READING, RUNNING
from rowmill.cli.group import command, format_option, pipeline_of, sources_argument
from rowmill.cli.messages import say, say_notices
from rowmill.cli.outcome import PARTIAL
from rowmill.cli.progress import progress_bar
from rowmill.pipeline.pipeline import Pipeline
from rowmill.pipeline.receipt import Receipt
from rowmill.readers.registry import store_format
from rowmill.schema.advice import for_shell
from rowmill.schema.entity import Entity
from rowmill.schema.errors import OptionError
from rowmill.schema.inference.notices import Concern
from rowmill.schema.options.declaring import as_path
from rowmill.schema.passwords import without_passwords


@command(READING, RUNNING, examples=("infer orders.csv > orders.entity.yaml", "infer orders.csv --explain"))
@sources_argument
@click.option(
    "--sql", type=click.Choice(["duckdb", "sqlite", "postgresql", "mysql", "vertica"]), help="Print CREATE TABLE."
)
@click.option("--as", "standard", type=click.Choice(["table-schema", "json-schema"]), help="Print it for other tools.")
@click.option("--explain", is_flag=True, help="Say why each column got its type.")
@click.option("--against", metavar="ENTITY|STORE", help="List the differences, and exit 1 if the data does not fit.")
@click.option("--table", metavar="NAME", help="The table to read, to create with --sql, or to compare with --against.")
@format_option
def infer(
    sources: tuple[str, ...],
    sql: str | None,
    standard: str | None,
    explain: bool,
    against: str | None,
    table: str | None,
    **options: Any,
) -> int:
    """Print the entity, as YAML, that fits every row. With --each, a schema with proposed keys and references."""
    if bool(sql) + bool(standard) + explain + bool(against) > 1:
        raise OptionError("choose one of --sql, --as, --explain and --against.")
    reads_table = not (sql or against) or all(map(store_format, sources))
    pipeline = pipeline_of(sources, options | {"table": table if reads_table else None})
    if against:
        return _compare(pipeline, against, table)
    if pipeline.has_tables:
        if standard:
            raise OptionError("--as describes one table. Leave out --each, and name one input.")
        return _propose(pipeline, sql, explain)
    with progress_bar() as progress:
        receipt = pipeline.infer(thorough=explain or standard == "table-schema", progress=progress)
    if explain:
        from rowmill.reports.explain import explanations

        say_notices(_unexplained(receipt))
        say(map(for_shell, explanations(receipt)))
        return PARTIAL if receipt.bad_files else 0
    say_notices(receipt.notices)
    if sql:
        from rowmill.stores.sql.ddl import create_table
        from rowmill.stores.sql.syntax.names import TableName

        say(create_table(receipt.entity, table or TableName(None, receipt.table_name), sql).split("\n"))
    elif standard:
        _print_as(standard, pipeline, receipt)
    else:
        click.echo(receipt.entity.to_yaml(), nl=False)
    return PARTIAL if receipt.bad_files else 0


def _unexplained(receipt: Receipt) -> list[str]:
    return [notice for notice in receipt.notices if getattr(notice, "concern", None) is not Concern.LEFT_AS_TEXT]


def _propose(pipeline: Pipeline, sql: str | None, explain: bool) -> int:
    from rowmill.pipeline.proposals.propose import propose

    with progress_bar() as progress:
        schema, evidence, receipt = propose(pipeline, explain, progress)
    say_notices(_unexplained(receipt) if explain else receipt.notices)
    if explain:
        from rowmill.reports.explain import explanations

        for name in schema:
            lines = (*evidence[name], *explanations(receipt.tables[name]))
            say([f"{name}:", *(f"  {for_shell(line)}" for line in lines)])
    elif sql:
        from rowmill.stores.sql.ddl import create_tables

        say(create_tables(schema, sql).split("\n"))
    else:
        click.echo(schema.to_yaml(), nl=False)
    return PARTIAL if receipt.bad_files else 0


def _print_as(standard: str, pipeline: Pipeline, receipt: Receipt) -> None:
    import json

    from rowmill.reports.standard_schemas import json_schema, table_schema

    document, notices = (
        table_schema(pipeline, receipt) if standard == "table-schema" else (json_schema(receipt.entity), [])
    )
    say_notices(notices)
    click.echo(json.dumps(document, indent=2))


def _compare(pipeline: Pipeline, against: str, table: str | None) -> int:
    from rowmill.pipeline.audit.drift import find_drift

    is_stored = bool(store_format(against)) or as_path(against).endswith("/")
    if not is_stored and Path(against).suffix.lower() in (".csv", ".parquet", ".arrow", ".jsonl", ".xlsx", ".npz"):
        raise OptionError(
            f"--against takes an entity file or a store. Make one with `rowmill infer {against} > NEW.yaml`."
        )
    target = api.store_at(against, table=table).stored_entity() if is_stored else Entity.load(against)
    say_notices(target.notices)
    changes = find_drift(pipeline, target, is_stored)
    fits = all(change.fits for change in changes)
    say(f"{kind}: {'' if column is None else f'{column}: '}{detail}" for kind, column, detail, _ in changes)
    say([f"The data {'fits' if fits else 'does not fit'} {without_passwords(against)}."])
    return 0 if fits else 1
