"""Fetch a file over HTTP, whole or not at all. A URL's user part, query and headers are secrets, never shown."""

import re
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from email.message import Message
from http.client import HTTPException, IncompleteRead, responses
from pathlib import PurePosixPath
from typing import Any, TypeVar
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

import attrs

from rowmill.readers.files.file import BLOCK_BYTES, HEAD_BYTES, File, Headers, codec_of, detail_of, format_suffix
from rowmill.readers.files.headers import asked_wait, codings, stated_length
from rowmill.readers.files.packing import CODECS
from rowmill.readers.files.signatures import PAGE, PAGES, PROLOGUE, suffix_of
from rowmill.readers.files.spool import LazySpool, Spool
from rowmill.readers.files.urls import short_hash, shown_url, split_query, url_identity
from rowmill.schema.errors import ReadError
from rowmill.schema.overriding import override

TIMEOUT = 30.0
"""Seconds for which a server may send nothing."""
PAUSES = (0.5, 2.0)
"""Seconds before each further try."""
LONGEST_WAIT = 300
"""The most seconds that a server may ask for before a further try."""
_WHOLE = {200, 201, 203, 204}
_ENCODINGS = {"gzip": ".gz", "x-gzip": ".gz", "zstd": ".zst"}
_PASSING = {202, 206, 408, 429, 500, 502, 503, 504}
_SUFFIXES = {"csv": ".csv", "tab-separated-values": ".tsv"}
_ABSENT = {403, 404, 410}
"""A bucket that may not be listed answers 403 for a key that it lacks."""
_PAGE_PART = re.compile(PROLOGUE + rb"<(h[1-6]|p|div|br|b|center|title|meta|script|form|pre|table)[\s/>]")
_BAD_REDIRECT = "Its redirects run in a circle, or lead from https to http or off the web."
_ADVICE = {
    202: "The file is not ready. Try again later.",
    401: "Check the user and password, or the token, which may have expired. `http_headers` can send one.",
    403: "Check the token or signature, which may have expired.",
    404: "Check the address.",
}
Result = TypeVar("Result")


class NotServed(ReadError):
    """The server has no such file, or will not give it."""


def _origin(url: str) -> tuple[object, ...]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}[parts.scheme]


class _Redirects(HTTPRedirectHandler):
    @override
    def redirect_request(self, req: Request, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Request | None:
        old, new = urlsplit(req.full_url), urlsplit(newurl)
        if new.scheme not in ("https", old.scheme):
            raise HTTPError(req.full_url, code, msg, headers, fp)
        following = super().redirect_request(req, fp, code, msg, headers, newurl)
        if following:
            following.method = req.get_method()
            # A password or a header goes only to the server that it was given for.
            if _origin(newurl) == _origin(req.full_url):
                following.unredirected_hdrs.update(req.unredirected_hdrs)
        return following


@attrs.define(eq=False)
class _Download:
    url: str = attrs.field(repr=False)
    name: str
    takes_pages: bool = False
    sent: Headers = attrs.field(default=(), repr=False)
    etag: str = ""
    """What the server said of the file when it was listed."""
    size: int | None = None
    headers: Message = attrs.field(factory=Message, repr=False)
    final_url: str = attrs.field(default="", repr=False)

    def _open(self, method: str, **headers: str) -> Any:
        parts = urlsplit(self.url)
        login, _, host = parts.netloc.rpartition("@")
        url = parts._replace(netloc=host, fragment="").geturl()
        headers["User-Agent"] = "rowmill"
        request = Request(quote(url, safe="%/:=&?~+!$,;'@()*[]|"), headers=headers, method=method)
        if login:
            request.add_unredirected_header("Authorization", f"Basic {b64encode(unquote(login).encode()).decode()}")
        for name, value in self.sent:
            request.add_unredirected_header(name, value)
        return build_opener(_Redirects).open(request, timeout=TIMEOUT)

    def _persistently(self, attempt: Callable[[], Result]) -> Result:
        pauses = iter(PAUSES)
        while True:
            failure: type[ReadError] = ReadError
            wait = 0.0
            try:
                return attempt()
            except HTTPError as error:
                error.close()
                # The server's own words, and the library's for a redirect, may quote an address.
                cause = f"the server answered {error.code} {responses.get(error.code, '')}".rstrip()
                may_pass, failure = error.code in _PASSING, NotServed if error.code in _ABSENT else ReadError
                usual = _BAD_REDIRECT if error.code // 100 == 3 else "Try again later." if may_pass else _ADVICE[404]
                advice = _ADVICE.get(error.code, usual)
                if may_pass and (wait := asked_wait(error.headers)) > LONGEST_WAIT:
                    may_pass, advice = False, f"Try again in {wait:,.0f} seconds, as it asks."
            except IncompleteRead:
                cause, may_pass, advice = "the server closed the connection before the end", True, "Try again later."
            except (ValueError, OSError, HTTPException) as error:
                reason = error.reason if isinstance(error, URLError) else error
                may_pass = not isinstance(reason, ValueError | str) and "URL" not in type(reason).__name__
                # The library's words for a bad address quote it, secrets and all.
                cause = "the answer is not HTTP" if may_pass else "the address is not valid"
                cause = detail_of(reason) if isinstance(reason, OSError) else cause
                advice = "Check the address and the connection."
            if not may_pass or (pause := next(pauses, None)) is None:
                raise failure(f"{self.name}: cannot fetch: {cause.rstrip('.')}. {advice}")
            time.sleep(max(pause, wait))

    def peek(self) -> None:
        """Ask for the headers alone. Many servers refuse that, such as those that sign a URL for GET."""
        try:
            with self._open("HEAD") as response:
                self.headers, self.final_url = response.headers, response.url
                self.size = stated_length(self.headers)
        except HTTPError as error:
            error.close()
            if error.code in _PASSING and (wait := asked_wait(error.headers)) <= LONGEST_WAIT:
                time.sleep(wait)
            return
        except (ValueError, OSError, HTTPException):
            return
        etag = self.headers.get("ETag", "")
        self.etag = "" if etag.startswith("W/") else etag

    def head(self) -> bytes:
        """The first bytes alone, or none if the server packs them. One that ignores the range is cut off."""

        def first_bytes() -> bytes:
            with self._open("GET", Range=f"bytes=0-{HEAD_BYTES - 1}") as response:
                if response.status not in (200, 206):
                    raise HTTPError("", response.status, "", response.headers, None)
                return b"" if codings(response.headers) else bytes(response.read(HEAD_BYTES))

        return self._persistently(first_bytes)

    def __call__(self) -> Spool:
        spool = self._persistently(lambda: Spool.of(self._body(), self.name))
        name, head = self.file_name(), spool.read(0, HEAD_BYTES)
        for coding in codings(self.headers):
            if coding in ("br", "deflate", "compress"):
                raise ReadError(
                    f"{self.name}: the server packed the file as {coding!r}. Download it with another tool."
                )
            if _ENCODINGS.get(coding) == (ending := suffix_of(head)):
                packed = File(name=self.name, location=self.name, called=name + ending, once=spool)
                head = packed.head()
                # Servers also give this header for a file's own packing, under which there is then no other.
                if codec_of(name) != packed.codec or suffix_of(head) in CODECS:
                    spool = Spool.of(packed.blocks(), self.name)
        # Only the address that was asked for counts, since a redirect may lead to login.html.
        if self.takes_pages or format_suffix(_path_of(self.url)) in PAGES or format_suffix(name) == ".xls":
            return spool
        if sent := _in_place_of_data(head, self.headers.get_content_subtype(), format_suffix(name)):
            raise ReadError(
                f"{self.name}: the server sent {sent}, and not the table. Use the address of the file itself, "
                "and check that it needs no login."
            )
        return spool

    def _body(self) -> Iterator[bytes]:
        with self._open("GET") as response:
            self.headers, self.final_url = response.headers, response.url
            if response.status not in _WHOLE:
                raise HTTPError("", response.status, "", response.headers, None)
            if self.etag and self.headers.get("ETag", self.etag) != self.etag:
                raise ReadError(f"{self.name}: the file changed while it was being read. Load it again.")
            # http.client takes a repeated length for none.
            response.length = stated_length(self.headers)
            yield from iter(lambda: response.read(BLOCK_BYTES), b"")
            if response.length:
                raise ConnectionError(f"the server closed the connection {response.length:,} bytes before the end")

    def file_name(self) -> str:
        """The name that tells the format."""
        name = PurePosixPath(self.headers.get_filename() or _path_of(self.url)).name or "data"
        if "." in name:
            return name
        ending = "".join(PurePosixPath(_path_of(self.final_url)).suffixes[-2:])
        return name + (ending or _SUFFIXES.get(self.headers.get_content_subtype(), ""))


def _path_of(url: str) -> str:
    return unquote(urlsplit(split_query(url)[0]).path)


def _in_place_of_data(head: bytes, subtype: str, suffix: str) -> str:
    """What a server sent that is its own word, if it is. Its label alone is no proof: many call a CSV file HTML."""
    if re.match(PAGE, head) or (subtype == "html" and suffix != ".xml" and _PAGE_PART.match(head)):
        return "a web page"
    kind = suffix_of(head)[1:]
    is_message = kind in ("json", "xml") and subtype.endswith(kind) and suffix in (".csv", ".tsv")
    return f"a message in {kind.upper()}" if is_message else ""


def file_at(url: str, address: str | None = None, takes_pages: bool = False, sent: Headers = ()) -> File:
    """A file with an ETag is fetched only when it is read, so that the ledger can pass it over."""
    download = _Download(url, address or shown_url(url), takes_pages, sent)
    download.peek()
    # An ETag tells versions apart only at the URL that answered, whose path may hold a secret.
    version = download.etag and f"{download.etag}@{short_hash(url_identity(download.final_url))}"
    copy, size, fetch_head = LazySpool(download), download.size, None
    # Under a content coding, the stated length is not that of the text.
    if not download.etag or size is None or (codings(download.headers) and not codec_of(download.file_name())):
        size = copy.get().size
    elif size > HEAD_BYTES:
        fetch_head = download.head
    return File(
        name=download.name,
        location=address or url_identity(url),
        url=url,
        http_headers=sent,
        size=size,
        copy=copy,
        fetch_head=fetch_head,
        etag=version,
        called=download.file_name(),
    )


def file_if_any(url: str, sent: Headers) -> File | None:
    try:
        return file_at(url, sent=sent)
    except NotServed:
        return None
