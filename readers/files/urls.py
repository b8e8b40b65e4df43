"""The parts of a URL that say which file it is, apart from those that let one in."""

import hashlib
import re
from urllib.parse import parse_qsl

from rowmill.schema.passwords import masked

_CREDENTIAL = re.compile(
    r"x-(amz|goog)-.*|(?!.*(page|next|continuation)).*(token|signature|secret|password|api.?key|access.?key(.?id)?)"
    r"|sig|auth|jwt|expires|policy|key-pair-id|googleaccessid"
)
"""The names that a credential may have."""
_ORDINARY_WORD = re.compile(r"(?!.*(access|auth|api|security|session)).*token|auth")
_SHORTEST_SECRET = 16
_AZURE_SIGNED = re.compile(r"s([veprtsi]|rt|ip|pr|dd|es|cid|[au]oid|k[ot]id|k[tesv])")


def split_query(url: str) -> tuple[str, str]:
    """The URL up to the end of its path, and the rest."""
    end = re.search(r"(?i)[?#]|;jsessionid=|\Z", url)
    assert end
    return url[: end.start()], url[end.start() :]


def shown_url(url: str) -> str:
    """With no user part and no query."""
    return re.sub(r"://.*\*\*\*@", "://", split_query(masked(url))[0], count=1)


def short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _credentials(query: dict[str, str]) -> set[str]:
    """The names of the parameters that let one in. A word such as `policy` does so only as part of a signature."""
    named = {name for name in query if _CREDENTIAL.fullmatch(name)}
    words = set(filter(_ORDINARY_WORD.fullmatch, named))
    tokens = {name for name in words if len(query[name]) >= _SHORTEST_SECRET}
    if "signature" in query:
        return named
    if "sig" in query:
        return named - {"policy"}
    return (named - words - {"policy", "expires"}) | tokens | ({"expires"} if tokens else set())


def url_identity(url: str) -> str:
    """What the ledger records: the URL as shown, and hashes of the parameters that pick the data.

    Those that are only named like credentials have a hash of their own, after `#~`. Equal content under another
    such hash is a copy.
    """
    pairs = sorted(parse_qsl(url.partition("#")[0].partition("?")[2], keep_blank_values=True))
    if {"sig", "sv"} <= dict(pairs).keys():
        pairs = [pair for pair in pairs if not _AZURE_SIGNED.fullmatch(pair[0])]
    secret = _credentials({name.lower(): value for name, value in pairs})
    plain = [pair for pair in pairs if not _CREDENTIAL.fullmatch(pair[0].lower())]
    doubtful = [pair for pair in pairs if pair not in plain and pair[0].lower() not in secret]
    return shown_url(url) + f"#{short_hash(plain)}" * bool(plain) + f"#~{short_hash(doubtful)}" * bool(doubtful)
