"""The names of months in every language that is official somewhere, from Unicode's CLDR as Babel ships it."""

import pickle
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache


def folded(word: str) -> str:
    """A word without case or accents, since capitals often drop them."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word.casefold())).replace("ı", "i")


@cache
def _months() -> dict[str, dict[str, int]]:
    """For each word, its month in each language that has it."""
    from babel import core, localedata

    # With every other language too, even `mai` would be in doubt: it is August in Taroko.
    spoken = (each for territory in core.get_global("territory_languages").values() for each in territory.items())
    official = {language.partition("_")[0] for language, facts in spoken if facts.get("official_status")}
    by_language: dict[str, dict[str, int]] = {}
    for language in sorted(each for each in localedata.locale_identifiers() if each.partition("_")[0] in official):
        # Babel's own loader would keep all the data of a thousand locales in memory.
        with open(localedata.resolve_locale_filename(language), "rb") as file:  # noqa: PTH123
            contexts = pickle.load(file).get("months", {})
        lists = (widths.get(width) for widths in contexts.values() for width in ("abbreviated", "wide"))
        words = {
            folded(word[1]): month
            for names in lists
            if isinstance(names, dict)
            for month, name in names.items()
            if (word := re.fullmatch(r"(?:de |d’)?([^\s\d.]+)\.?", name))
        }
        if words:
            # A region lists only the names in which it differs, such as Austria's Jänner.
            by_language[language] = by_language.get(language.partition("_")[0], {}) | words
    months: dict[str, dict[str, int]] = {}
    for language, words in by_language.items():
        for each, month in words.items():
            months.setdefault(each, {})[language] = month
    return months


def meanings(word: str) -> Mapping[str, int]:
    """The month that a folded word is in each language that has it."""
    return _months().get(word, {})


def languages_with(words: Iterable[str]) -> list[str]:
    """Those in which every one of some words is a month."""
    first, *others = map(meanings, words)
    return sorted(set(first).intersection(*others))
