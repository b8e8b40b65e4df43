"""The address that a SQLAlchemy engine or URL stands for. rowmill connects by itself, with its own drivers."""

import inspect
import os
import re
import sys
from typing import Any
from urllib.parse import quote, urlencode

from rowmill.readers.registry import format_marked, formats
from rowmill.schema.errors import OptionError, listing
from rowmill.schema.options.declaring import as_path

_CLASSES = {"sqlalchemy.engine": ("Engine", "URL", "Connection"), "sqlalchemy.ext.asyncio": ("AsyncEngine",)}
_OF_THE_DRIVER = re.compile(
    r"(?!connect_)\w*timeout|\w*cache\w*|prepare\w+|check_same_thread|detect_types|isolation_level|autocommit"
    r"|charset|use_unicode|client_encoding|local_infile|\w*factory|cursorclass|read_only"
)
"""Settings that only tune the engine's own connections."""
_CARRIED = re.compile(r"ssl\w+|password|connect_timeout|application_name|keepalives\w*|options")
"""The `connect_args` that mean the same in an address, and choose no database."""
_WAY_OUT = "Give `engine.url` or an address that says all of it, with `schema=NAME` if need be."


def is_engine(value: object) -> bool:
    return any(
        isinstance(value, getattr(sys.modules.get(module), name, ()))
        for module, names in _CLASSES.items()
        for name in names
    )


def as_address(value: Any) -> str:
    """A path or address, or that of an engine. It has the password, so a message must mask it."""
    if not is_engine(value):
        return as_path(value)
    if hasattr(value, "in_transaction"):
        raise OptionError("rowmill cannot join the transaction of a SQLAlchemy connection. Give its `engine`.")
    engine = getattr(value, "sync_engine", value)
    url = getattr(engine, "url", engine)
    dialect = url.get_backend_name()
    if (store := format_marked(f"{dialect}://", "reader")) is None:
        known = (each.name for each in formats("reader") if "://" in each.marks and each.name != "tiledb")
        raise OptionError(
            f"rowmill has no store for the dialect {dialect!r}, only for {listing(known)}. "
            "To read from it, give the rows of a query as the source."
        )
    arguments, added = ((), {}) if engine is url else _connect_args(engine)
    settings = {name: each for name, each in {**url.query, **added}.items() if not _OF_THE_DRIVER.fullmatch(name)}
    if "." not in store.marks:  # Only a store that is a file has an extension among its marks.
        return _server_address(url, settings)
    if not url.database or ":memory:" in url.database or settings.get("mode") == "memory":
        raise OptionError(
            "the engine's database is in memory, where no address reaches it. "
            "Use a file, or pass the driver's own open `connection`."
        )
    if settings or re.match(r"\w{2,}:", url.database):
        raise OptionError("the engine's address is not the plain path of a file. Give the path itself.")
    if dialect == "duckdb" and engine is not url:
        engine.dispose()  # DuckDB refuses to open a file that idle connections hold under other settings.
    # SQLite's engine made its path absolute when it was created, perhaps in another folder.
    return f"{dialect}:///{os.path.abspath(arguments[0] if arguments else url.database)}"  # noqa: PTH100 - as it does


def _server_address(url: Any, settings: dict[str, Any]) -> str:
    """The URL's own text leaves spaces as they are, or writes them as +, which PostgreSQL takes for itself."""
    login = quote(url.username or "", safe="") + (f":{quote(str(url.password), safe='')}" if url.password else "")
    host = f"[{url.host}]" if ":" in (url.host or "") else quote(url.host or "", safe=",")
    host += f":{url.port}" if url.port else ""
    if isinstance(settings.get("host"), tuple):
        host = ",".join(quote(each, safe=":") for each in settings.pop("host"))
    query = urlencode(settings, doseq=True, quote_via=quote)
    place = f"{login}{'@' * bool(login)}{host}/{quote(url.database or '', safe='')}"
    return f"{url.get_backend_name()}://{place}{'?' * bool(query)}{query}"


def _connect_args(engine: Any) -> tuple[Any, dict[str, Any]]:
    """What the engine gives its driver by position, and the keywords that its URL lacks."""
    # SQLAlchemy keeps them only in the function that it makes to connect with.
    connect = getattr(engine.pool, "_creator", None)
    is_own = getattr(connect, "__module__", "") == "sqlalchemy.engine.create"
    kept = inspect.getclosurevars(connect).nonlocals if is_own and connect else {}
    if "cparams" not in kept:
        raise OptionError(f"the engine has a `creator` or `pool` that may lead to another database. {_WAY_OUT}")
    plain = engine.dialect.create_connect_args(engine.url)[1]
    added = {name: value for name, value in kept["cparams"].items() if name not in plain or plain[name] != value}
    unmet = [name for name, value in added.items() if not _is_met(name, value)]
    unmet += ["schema_translate_map"] * bool(engine.get_execution_options().get("schema_translate_map"))
    if unmet := unmet + _listeners(engine):
        raise OptionError(
            f"the engine has {listing(unmet)}, which its address does not carry, "
            f"so rowmill might reach another database or schema. {_WAY_OUT}"
        )
    return kept.get("cargs_tup", kept.get("cargs")), added


def _is_met(name: str, value: Any) -> bool:
    is_carried = _CARRIED.fullmatch(name) and isinstance(value, str | int | os.PathLike)
    chooses_schema = name == "options" and re.search(r"(?i)search.path|role", str(value))
    return bool(_OF_THE_DRIVER.fullmatch(name) or (is_carried and not chooses_schema))


def _listeners(engine: Any) -> list[str]:
    """The events at which the program's own code may choose the database or the schema."""
    events = {"do_connect": engine.dialect}
    if engine.name != "sqlite":  # There it sets pragmas, and nothing can change what `main` is.
        events |= {"connect": engine.pool, "checkout": engine.pool, "engine_connect": engine, "begin": engine}
    return [
        f"a {event} listener"
        for event, owner in events.items()
        for listener in getattr(owner.dispatch, event)
        if not getattr(listener, "__module__", "").startswith(("sqlalchemy.engine.", "sqlalchemy.util."))
    ]
