"""MySQL cannot open a temporary table twice in one statement. So each further mention reads a copy."""

from collections.abc import Callable

from rowmill.stores.sql.syntax.names import quoted


class Temporaries:
    """The scratch tables of one connection. Their names are random, so no value holds one."""

    def __init__(self, run: Callable[[str], object]) -> None:
        self._run = run
        self._copies: dict[str, list[str]] = {}

    def add(self, name: str) -> None:
        self._copies[name] = []

    def drop(self, name: str) -> None:
        self._run(f"DROP TEMPORARY TABLE {', '.join([quoted(name), *self._copies.pop(name, ())])}")

    def opened_once(self, sql: str) -> str:
        """The first mention stays, since that is the table which a statement changes."""
        for name, copies in self._copies.items():
            table = quoted(name)
            head, *tails = sql.split(table)
            sql = head + "".join(table + tail for tail in tails[:1])
            for number, tail in enumerate(tails[1:]):
                if (copy := quoted(f"{name}_{number}")) in copies:
                    self._run(f"DELETE FROM {copy}")
                else:
                    self._run(f"CREATE TEMPORARY TABLE {copy} LIKE {table}")
                    copies.append(copy)
                self._run(f"INSERT INTO {copy} SELECT * FROM {table}")
                sql += copy + tail
        return sql
