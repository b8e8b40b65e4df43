"""What the headers of an HTTP answer say of its length, its codings and the next try, by RFC 9110."""

import time
from email.message import Message
from email.utils import mktime_tz, parsedate_tz


def _items(headers: Message, name: str) -> list[str]:
    """A field may come on several lines, each of which may be a list."""
    return [item for line in headers.get_all(name, ()) for item in line.lower().replace(",", " ").split()]


def codings(headers: Message) -> list[str]:
    """The content codings, in the order in which they are undone."""
    return _items(headers, "Content-Encoding")[::-1]


def stated_length(headers: Message) -> int | None:
    """None if no length is stated. Raises ConnectionError for one that cannot show whether the body is whole."""
    items = [] if "chunked" in _items(headers, "Transfer-Encoding") else _items(headers, "Content-Length")
    if not all(map(str.isdecimal, items)) or len(set(map(int, items))) > 1:
        raise ConnectionError("the server's Content-Length is not one number, so the file may not be whole")
    return int(items[0]) if items else None


def asked_wait(headers: Message) -> float:
    """The seconds that Retry-After asks for. A date is read by the server's own clock, which may differ from ours."""
    asked = headers.get("Retry-After", "").strip()
    if asked.isdecimal():
        return float(asked)
    then, now = parsedate_tz(asked), parsedate_tz(headers.get("Date", ""))
    return max(mktime_tz(then) - (mktime_tz(now) if now else time.time()), 0) if then else 0
