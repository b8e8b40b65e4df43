"""The keyword options of the short functions, for editors and mypy. `make keywords` writes this file."""

# ruff: noqa: E501, RUF100
# fmt: off
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

from rowmill.schema.entity import Entity
from rowmill.schema.schema import Schema


class RunKeywords(TypedDict, total=False):
    allow_empty: bool | None
    """No input is a success that changes nothing."""
    dry_run: bool | None
    """Read and check everything, and write nothing."""
    each: bool | None
    """Make a table of each file, subfolder, archive member, sheet or source table."""
    engine: Any
    """threads, dask, or the address of a Dask scheduler."""
    exclude: str | Sequence[str] | None
    """Of several tables, leave out those that match."""
    include: str | Sequence[str] | None
    """Of several tables, take only those that match, as in sales_*."""
    max_rejects: str | float | None
    """Fail past this many rejects: a count, or a share like 1%."""
    memory: str | float | None
    """About how much memory to work in, such as 2GB."""
    rejects: str | PathLike[str] | None
    """Set bad rows aside in this JSON Lines file, and load the rest."""
    skip_bad_files: bool | None
    """Leave out whole each file that fails, and load the rest. The exit code is 3."""
    threads: int | None
    """How many cores to use."""
    tolerance: str | float | None
    """Choose the type that all but this share of a column fits, such as 0.1%, and reject the rest."""
    union: bool | None
    """Make one table of inputs that share few columns or none."""


class ReadKeywords(RunKeywords, total=False):
    add_source: bool | None
    """Add the columns source_file and source_line."""
    anonymous: bool | None
    """Reach a bucket without credentials."""
    columns: str | int | Sequence[str | int] | None
    """Read only these columns, by name or by position from 0."""
    comment: str | float | None
    """What starts each line that is a comment, or none."""
    config: Mapping[str, Any] | None
    """TileDB's own settings, such as vfs.s3.region or rest.token."""
    connection: Any
    """An open connection to use, from Python. It is never closed."""
    date_order: Literal['DMY', 'MDY'] | None
    """Day or month first, where values leave it open."""
    decimal: Literal['.', ','] | None
    """The decimal mark, where values leave it open."""
    delimiter: str | float | None
    """What separates cells: a mark, tab, space or none."""
    encoding: str | None
    """The text's encoding, if not UTF-8."""
    endpoint: str | None
    """The address of an S3-compatible server."""
    entity: Entity | Schema | str | PathLike[str] | None
    """An entity, its file, or a Frictionless Table Schema."""
    escape: str | float | None
    """What comes before a quote inside quotes, if it is not doubled."""
    flatten: bool | None
    """Give the members of inner objects columns with dotted names."""
    format: str | None
    """The format's name, if the extension does not tell."""
    formats: Mapping[str, Any] | None
    """Columns' spellings, such as sold=%d/%m/%y or price=1.234,5."""
    formulas: Literal['guard', 'keep'] | None
    """Whether an apostrophe guards text that a spreadsheet would run, or text is kept as it is."""
    header: bool | None
    """Whether the first row holds the column names."""
    header_rows: int | None
    """How many rows are joined into the names."""
    http_headers: Mapping[str, Any] | None
    """Headers to send with each URL, such as Authorization. The values are secrets."""
    label_rows: int | None
    """How many rows of units or descriptions follow the names."""
    limit: int | None
    """Take only the first rows."""
    lists: str | Sequence[str] | None
    """The names of elements that are lists even where this file has one at a time."""
    member: str | None
    """The data set of a SAS transport file. The default is the first."""
    names: str | Sequence[str] | None
    """Names for the columns, from the first."""
    nulls: str | Sequence[str] | None
    """More values that mean null, in every column."""
    own_rows: bool | None
    """Leave out the rows of the tables that inherit from this one."""
    partition_bytes: int | None
    """How much one task reads."""
    query: str | None
    """A SELECT to read in place of a table."""
    quote: str | float | None
    """The quote mark, or none."""
    range: str | None
    """Read only these cells, as in B4:H90."""
    ranges: Mapping[str, Any] | None
    """Read only LOW..HIGH of a dimension, both ends included."""
    region: str | None
    """The bucket's region."""
    root: str | None
    """The dotted path of the array of records, or . for the top values."""
    schema: str | None
    """The schema, where `table` names none."""
    section: int | None
    """Which of several tables to read, by position from 0."""
    sheet: str | int | None
    """By name or by position from 0. The default is the first that holds a table of data."""
    skip_footer: int | None
    """Lines to skip at the end, not counting blank ones."""
    skip_rows: int | None
    """Lines to skip at the top. 0 looks for no titles."""
    table: str | None
    """The table, or schema.table. Write "a.b" for a name that has a dot."""
    timezone: str | None
    """The zone of times that name none, or an unclear one."""
    types: Mapping[str, Any] | None
    """Columns' types, such as zip=STRING or price=DECIMAL(9,2)."""
    wait: int | None
    """Seconds to wait for a lock."""
    widths: int | Sequence[int] | None
    """How many characters or bytes each column has, for fixed-width text."""
    widths_in: str | None
    """What widths count, if the lines do not show it: characters, bytes, or an encoding's bytes."""


class LoadKeywords(RunKeywords, total=False):
    add_source: bool | None
    """Add the columns source_file and source_line."""
    again: bool | None
    """Load each file whatever the ledger says."""
    anonymous: bool | None
    """Reach a bucket without credentials."""
    capacity: int | None
    """Rows in a data tile."""
    cell_order: Literal['row-major', 'col-major', 'hilbert'] | None
    """The order of a sparse array's cells on disk."""
    children: bool | None
    """Make a child table of each list of objects, with the parent's key."""
    columns: str | int | Sequence[str | int] | None
    """Read only these columns, by name or by position from 0."""
    comment: str | float | None
    """What starts each line that is a comment, or none."""
    compression: Literal['snappy', 'zstd', 'gzip', 'lz4', 'brotli', 'none'] | None
    """How the data is compressed."""
    config: Mapping[str, Any] | None
    """TileDB's own settings, such as vfs.s3.region or rest.token."""
    connection: Any
    """An open connection to use, from Python. It is never closed."""
    constraints: bool | None
    """Make keys and references real in a new table. A database's own are carried over."""
    cursor: str | None
    """From a store, read only the rows that this column shows to be new or changed."""
    date_order: Literal['DMY', 'MDY'] | None
    """Day or month first, where values leave it open."""
    decimal: Literal['.', ','] | None
    """The decimal mark, where values leave it open."""
    delete_missing: bool | None
    """A merge deletes the stored rows whose keys are in none of the inputs."""
    delete_when: str | None
    """In a merge, a row for which this expression is true deletes its key."""
    delimiter: str | float | None
    """What separates cells: a mark, tab, space or none."""
    dimensions: str | Sequence[str] | None
    """Make a sparse array on these columns, and not a dense one."""
    domain: Mapping[str, Any] | None
    """A dimension's LOW..HIGH. By default it is as wide as its type."""
    duplicates: bool | None
    """Let rows agree in every dimension."""
    encoding: str | None
    """The text's encoding, if not UTF-8."""
    endpoint: str | None
    """The address of an S3-compatible server."""
    entity: Entity | Schema | str | PathLike[str] | None
    """An entity, its file, or a Frictionless Table Schema."""
    escape: str | float | None
    """What comes before a quote inside quotes, if it is not doubled."""
    evolve: bool | None
    """Let an append add columns and widen types."""
    filters: Mapping[str, Any] | None
    """A column's filters, such as gzip or byteshuffle+zstd:9. * is every other column."""
    flatten: bool | None
    """Give the members of inner objects columns with dotted names."""
    flex: bool | None
    """Make a flex table, in which each column is also a typed one."""
    format: str | None
    """The format's name, if the extension does not tell."""
    formats: Mapping[str, Any] | None
    """Columns' spellings, such as sold=%d/%m/%y or price=1.234,5."""
    formulas: Literal['guard', 'keep'] | None
    """Whether an apostrophe guards text that a spreadsheet would run, or text is kept as it is."""
    from_anonymous: bool | None
    """Reach a bucket without credentials."""
    from_config: Mapping[str, Any] | None
    """TileDB's own settings, such as vfs.s3.region or rest.token."""
    from_connection: Any
    """An open connection to use, from Python. It is never closed."""
    from_endpoint: str | None
    """The address of an S3-compatible server."""
    from_format: str | None
    """The format's name, if the extension does not tell."""
    from_formulas: Literal['guard', 'keep'] | None
    """Whether an apostrophe guards text that a spreadsheet would run, or text is kept as it is."""
    from_limit: int | None
    """Take only the first rows."""
    from_region: str | None
    """The bucket's region."""
    from_schema: str | None
    """The schema, where `table` names none."""
    from_table: str | None
    """The table, or schema.table. Write "a.b" for a name that has a dot."""
    from_wait: int | None
    """Seconds to wait for a lock."""
    header: bool | None
    """Whether the first row holds the column names."""
    header_rows: int | None
    """How many rows are joined into the names."""
    http_headers: Mapping[str, Any] | None
    """Headers to send with each URL, such as Authorization. The values are secrets."""
    keep_history: bool | None
    """A merge closes a row's stored version and adds a new one. The table remembers it."""
    keep_stored: bool | None
    """A merge only adds rows with new keys."""
    key: str | Sequence[str] | None
    """The columns that identify a row. The entity remembers them."""
    label_rows: int | None
    """How many rows of units or descriptions follow the names."""
    latest_by: str | None
    """In a merge, the row with the greatest value in this column wins."""
    limit: int | None
    """Take only the first rows."""
    lists: str | Sequence[str] | None
    """The names of elements that are lists even where this file has one at a time."""
    lookback: str | float | None
    """A merge compares only the rows from this far behind its cursor: 1h, 7d, or a number."""
    member: str | None
    """The data set of a SAS transport file. The default is the first."""
    mode: Literal['create', 'replace', 'append', 'merge'] | None
    """What to do with a destination that exists."""
    names: str | Sequence[str] | None
    """Names for the columns, from the first."""
    new_only: bool | None
    """A merge applies edited options and steps only to new files and lines."""
    nulls: str | Sequence[str] | None
    """More values that mean null, in every column."""
    own_rows: bool | None
    """Leave out the rows of the tables that inherit from this one."""
    partition_by: str | Sequence[str] | None
    """The columns whose values name the folders of the files."""
    partition_bytes: int | None
    """How much one task reads."""
    print_schema: bool | None
    """Give the array's schema as notices, on a dry run too."""
    query: str | None
    """A SELECT to read in place of a table."""
    quote: str | float | None
    """The quote mark, or none."""
    range: str | None
    """Read only these cells, as in B4:H90."""
    ranges: Mapping[str, Any] | None
    """Read only LOW..HIGH of a dimension, both ends included."""
    recreate: bool | None
    """Let a replace drop the table's keys, indexes, grants and the like."""
    region: str | None
    """The bucket's region."""
    replace_by: str | Sequence[str] | None
    """First remove the stored rows whose values in these columns occur in the input."""
    replace_changed: bool | None
    """A changed file's rows take the place of those that it gave before."""
    reused_names: bool | None
    """A known path with other content holds new data, and not a correction."""
    root: str | None
    """The dotted path of the array of records, or . for the top values."""
    schema: str | None
    """The schema, where `table` names none."""
    section: int | None
    """Which of several tables to read, by position from 0."""
    sheet: str | int | None
    """By name or by position from 0. The default is the first that holds a table of data."""
    skip_footer: int | None
    """Lines to skip at the end, not counting blank ones."""
    skip_rows: int | None
    """Lines to skip at the top. 0 looks for no titles."""
    table: str | None
    """The table, or schema.table. Write "a.b" for a name that has a dot."""
    temporary: bool | None
    """Make a table that lasts only as long as the connection."""
    tile: Mapping[str, Any] | None
    """A dimension's tile extent: a number, or for times 30s, 15min, 1h or 7d."""
    timezone: str | None
    """The zone of times that name none, or an unclear one."""
    to_anonymous: bool | None
    """Reach a bucket without credentials."""
    to_config: Mapping[str, Any] | None
    """TileDB's own settings, such as vfs.s3.region or rest.token."""
    to_connection: Any
    """An open connection to use, from Python. It is never closed."""
    to_endpoint: str | None
    """The address of an S3-compatible server."""
    to_format: str | None
    """The format's name, if the extension does not tell."""
    to_formulas: Literal['guard', 'keep'] | None
    """Whether an apostrophe guards text that a spreadsheet would run, or text is kept as it is."""
    to_limit: int | None
    """Print only the first rows."""
    to_region: str | None
    """The bucket's region."""
    to_schema: str | None
    """The schema, where `table` names none."""
    to_table: str | None
    """The table, or schema.table. Write "a.b" for a name that has a dot."""
    to_wait: int | None
    """Seconds to wait for a lock."""
    track: bool | None
    """Add the column _load_id, so that loads can be undone. The table remembers it."""
    types: Mapping[str, Any] | None
    """Columns' types, such as zip=STRING or price=DECIMAL(9,2)."""
    wait: int | None
    """Seconds to wait for a lock."""
    whole_rows: bool | None
    """In a merge, the stored columns that a file lacks become null."""
    widths: int | Sequence[int] | None
    """How many characters or bytes each column has, for fixed-width text."""
    widths_in: str | None
    """What widths count, if the lines do not show it: characters, bytes, or an encoding's bytes."""
