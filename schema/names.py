"""Make column names unique, and match them between files."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from rowmill.schema.errors import OptionError, suggest


def unique_names(names: Sequence[str]) -> list[str]:
    """Names less surrounding spaces. A repeated or empty one gets a name that no other column has."""
    stripped = [name.strip() for name in names]
    taken = {name.casefold() for name in stripped}
    seen: set[str] = set()
    suffixes: Counter[str] = Counter()
    result = []
    for position, name in enumerate(stripped, 1):
        stem = candidate = name or f"column_{position}"
        if not name or name in seen:
            while candidate.casefold() in taken:
                suffixes[stem] += 1
                candidate = f"{stem}_{suffixes[stem] + 1}"
            taken.add(candidate.casefold())
        seen.add(name)
        result.append(candidate)
    return result


def folded(name: str) -> str:
    return name.strip().casefold()


def match_names(names: Sequence[str], known: Iterable[str]) -> list[str]:
    """Each name as `known` spells it, ignoring case and surrounding spaces where that is unambiguous."""
    exact = set(known)
    strangers = Counter(folded(name) for name in names if name not in exact)
    if not strangers:
        return list(names)
    candidates: dict[str, list[str]] = {}
    for name in exact.difference(names):
        candidates.setdefault(folded(name), []).append(name)

    def match(name: str) -> str:
        found = candidates.get(folded(name), [])
        return found[0] if name not in exact and len(found) == strangers[folded(name)] == 1 else name

    return [match(name) for name in names]


def pick_columns(wanted: Sequence[str | int], names: Sequence[str], source: str) -> list[int]:
    """The positions of columns given by name or by position from 0. A name wins over a number."""
    positions = {name: position for position, name in enumerate(names)}
    picked = []
    for asked, matched in zip(wanted, match_names(list(map(str, wanted)), names), strict=True):
        if isinstance(asked, str) and matched in positions:
            picked.append(positions[matched])
        elif matched.isdecimal() and int(matched) < len(names):
            picked.append(int(matched))
        else:
            raise OptionError(f"{source}: there is no column {asked!r}. {suggest(asked, names)}")
    return list(dict.fromkeys(picked))


def members_of(name: str, names: Iterable[str]) -> list[str]:
    """The columns that an inner object with this name was flattened to."""
    return [each for each in names if each.startswith(name + ".")]


def parts_of(objects: Collection[str], names: Iterable[str]) -> set[str]:
    """The columns that these objects were flattened to, and their own, from when they were null."""
    return {
        name
        for name in (names if objects else ())
        if any(name[:end] in objects for end, sign in enumerate(f"{name}.") if sign == ".")
    }
