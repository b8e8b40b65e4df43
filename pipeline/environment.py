"""Put environment variables into the text of a definition."""

import os
import re
from typing import Any

from rowmill.schema.errors import OptionError


class _Unexpanded(str):
    """Text whose variable is wrong or unset. That is an error only if no override takes its place."""

    error: OptionError


def expanded(text: str, place: str) -> str:
    try:
        return _with_environment(text)
    except OptionError as error:
        kept = _Unexpanded(text)
        kept.error = OptionError(f"{place}: {error}")
        return kept


def refuse_unexpanded(content: Any) -> None:
    if isinstance(content, _Unexpanded):
        raise content.error
    if isinstance(content, dict | list | tuple):
        for inner in content.items() if isinstance(content, dict) else content:
            refuse_unexpanded(inner)


def _with_environment(text: str) -> str:
    def variable(match: re.Match[str]) -> str:
        name, default = match["name"], match["default"]
        if match[0] == "$${":
            return "${"
        if name is None:
            # The text is not shown, as it may hold a password.
            raise OptionError("after ${ must come NAME} or NAME:-default}. For plain text, write $${ instead.")
        if default is not None:
            return os.environ.get(name) or default
        if name not in os.environ:
            raise OptionError(
                f"the environment variable {name} is not set. Set it, give it a default as in ${{{name}:-text}}, "
                f"or write $${{{name}}} for plain text."
            )
        return os.environ[name]

    return re.sub(r"\$\$\{|\$\{(?:(?P<name>\w+)(?::-(?P<default>[^{}]*))?\})?", variable, text)
