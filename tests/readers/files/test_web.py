"""URLs, against a server of our own on loopback."""

import bz2
import gzip
import io
import sqlite3
import threading
import time
import traceback
import zipfile
from contextlib import closing
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import rowmill
from rowmill.readers.files import urls, web

BODY = b"part,zip\n1,00417\n2,90210\n"
ROWS = {"part": [1, 2], "zip": ["00417", "90210"]}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, code=200, body=BODY, **headers):
        self.send_response(code)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        self.server.seen.append((self.command, self.path, self.headers.get("Authorization")))
        self.server.respond(self)

    do_HEAD = do_GET


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(web, "PAUSES", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(respond):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.respond, server.seen, server.host = respond, [], f"127.0.0.1:{server.server_port}"
        server.gets = lambda: sum(method == "GET" for method, _, _ in server.seen)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(
    ("path", "body", "headers"),
    [
        ("my parts.csv", BODY, {}),
        ("a.csv;jsessionid=1", BODY, {"Content_Type": "text/html"}),
        ("a.csv.gz?v=1", gzip.compress(BODY), {}),
        ("a.csv", gzip.compress(BODY), {"Content_Encoding": "gzip"}),
        ("a.csv.gz", gzip.compress(BODY), {"Content_Encoding": "gzip"}),
        ("a.csv.gz", gzip.compress(gzip.compress(BODY)), {"Content_Encoding": "x-gzip"}),
        ("a.csv.bz2", gzip.compress(bz2.compress(BODY)), {"Content_Encoding": "gzip"}),
        ("a.csv", gzip.compress(gzip.compress(BODY)), {"Content_Encoding": "gzip, identity, GZIP"}),
        ("a.csv", BODY, {"Content_Length": f"{len(BODY)}, {len(BODY)}", "ETag": '"1"'}),
        ("export.php", gzip.compress(BODY), {"Content_Disposition": 'attachment; filename="a.csv.gz"'}),
        ("api/parts/", b'[{"part": 1, "zip": "00417"}, {"part": 2, "zip": "90210"}]', {"ETag": '"1"'}),
    ],
)
def test_a_url_is_fetched_once(serve, path, body, headers):
    server = serve(lambda request: request.answer(body=body, **headers))
    assert rowmill.read(f"http://{server.host}/{path}").to_pydict() == ROWS
    assert server.gets() == 1


def test_a_password_follows_a_redirect_only_on_its_own_server(serve):
    other = serve(Handler.answer)
    hops = {"/a.csv": "/b.csv", "/b.csv": f"http://{other.host}/c.csv"}
    first = serve(lambda request: request.answer(302, b"", Location=hops[request.path]))
    assert rowmill.read(f"http://ann:p%40ss@{first.host}/a.csv").to_pydict() == ROWS
    assert {login for _, _, login in first.seen} == {"Basic YW5uOnBAc3M="}
    assert {login for _, _, login in other.seen} == {None}


def test_a_passing_failure_is_tried_again(serve):
    server = serve(lambda request: request.answer(503 if request.server.gets() < 3 else 200))
    assert rowmill.read(f"http://{server.host}/a.csv").to_pydict() == ROWS


def cut_off_chunks(request):
    request.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\na\n1\n\r\n")


@pytest.mark.parametrize(
    ("respond", "words", "tries"),
    [
        (lambda request: request.answer(404), "404", 1),
        (lambda request: request.answer(403), "403.*expired", 1),
        (lambda request: request.answer(500), "500", 3),
        (lambda request: request.answer(Content_Length=999), "closed the connection", 3),
        (lambda request: request.answer(Content_Length="999, 999"), "closed the connection", 3),
        (lambda request: request.answer(Content_Length=9, content_length=len(BODY)), "not one number", 3),
        (lambda request: request.answer(429, Retry_After=3600), "again in 3,600 seconds", 1),
        (cut_off_chunks, "closed the connection", 3),
        (lambda request: request.answer(202, b"Your export is queued"), "not ready", 3),
        (lambda request: request.answer(206), "206", 3),
        (lambda request: request.answer(body=b"<h1>Log in</h1>", Content_Type="text/html"), "web page", 1),
        (lambda request: request.answer(body=gzip.compress(b"<html>"), Content_Encoding="gzip"), "web page", 1),
        (lambda request: request.answer(body=b'{"error": "quota"}', Content_Type="application/json"), "JSON", 1),
        (lambda request: request.answer(body=b"<Error><Code>", Content_Type="text/xml"), "XML", 1),
        (lambda request: request.answer(Content_Encoding="br"), "packed", 1),
        (lambda request: time.sleep(0.4), "timed out", 3),
        (lambda request: request.answer(body=b"\n<!DOCTYPE html>\n<p>Please, log in</p>"), "web page", 1),
        (lambda request: request.answer(302, b"", Location="file:///a.csv?sig=hush"), "302", 1),
    ],
)
def test_a_failure_is_named_without_secrets_and_changes_nothing(serve, monkeypatch, respond, words, tries):
    monkeypatch.setattr(web, "TIMEOUT", 0.2 if words == "timed out" else 30)
    server = serve(respond)
    with pytest.raises(rowmill.ReadError, match=rf"http://{server.host}/a\.csv: .*{words}") as caught:
        rowmill.load(f"http://hush:hush@{server.host}/a.csv?key=hush", "o.sqlite")
    assert "hush" not in str(caught.value)
    assert server.gets() == tries
    assert not list(Path().iterdir())


def test_the_ledger_knows_a_url_by_its_query_but_not_its_token(serve):
    server = serve(lambda request: request.answer(body=b"day\n" + request.path[11:12].encode(), ETag=request.path[:12]))
    for day, token in ((1, "hush1"), (2, "hush1"), (1, "hush2")):
        rowmill.load(f"http://{server.host}/a.csv?day={day}&token={token}", "o.sqlite", table="t", mode="append")
    with closing(sqlite3.connect("o.sqlite")) as database:
        assert database.execute("SELECT day FROM t").fetchall() == [(1,), (2,)]
    assert b"hush" not in Path("o.sqlite").read_bytes()


def test_a_url_whose_etag_is_in_the_ledger_is_not_downloaded(serve):
    server = serve(lambda request: request.answer(body=request.server.body, ETag=f'"{len(request.server.body)}"'))
    loads = []
    for server.body in (BODY, BODY, BODY + b"3,10001\n"):
        receipt = rowmill.load(f"http://{server.host}/a.csv", "o.sqlite", table="t", mode="append")
        loads.append((receipt.rows_written, server.gets()))
    assert loads == [(2, 1), (0, 1), (1, 2)]


@pytest.mark.parametrize("name", ["a.xls", "export"])
@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_url_is_not_downloaded_to_tell_its_format(serve, name, takes_ranges):
    body, whole = b"part\tzip\n" + b"1\t00417\n" * 2000, []

    def respond(request):
        if "Range" in request.headers:
            return request.answer(206, body[:4096]) if takes_ranges else request.answer(body=body)
        whole.append(request.command)
        return request.answer(body=body, ETag='"1"')

    url = f"http://{serve(respond).host}/{name}"
    assert [rowmill.load(url, "o.sqlite", table="t", mode="append").rows_written for _ in range(2)] == [2000, 0]
    assert whole.count("GET") == 1


def test_urls_that_differ_only_in_a_token_are_both_read(serve):
    server = serve(lambda request: request.answer(body=b"coin\n" + request.path[-3:].encode()))
    given = [f"http://{server.host}/a.csv?token={coin}" for coin in ("tin", "ore", "tin")]
    assert rowmill.read(given)["coin"].to_pylist() == ["tin", "ore"]
    assert rowmill.load(given, "o.sqlite", mode="append").rows_written == 2
    assert rowmill.load(given, "o.sqlite", mode="append").rows_written == 0


def test_a_load_is_undone_by_the_url_that_it_was_given(serve):
    url = f"http://ann:hush@{serve(Handler.answer).host}/a.csv?day=1&token=hush"
    rowmill.load(url, "o.sqlite", track=True)
    assert rowmill.undo("o.sqlite", file=url).rows_deleted == 2


def test_a_query_is_no_glob(serve):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", BODY)
        archive.writestr("notes.txt", "part\n9\n")
    server = serve(lambda request: request.answer(body=packed.getvalue()))
    assert rowmill.read(f"http://{server.host}/a.zip?from=x/y.zip/z").to_pydict() == ROWS


@pytest.mark.parametrize(("login", "headers"), [("ann:pw@", None), ("", {"Authorization": "Bearer x"})])
def test_the_parts_of_a_shapefile_are_fetched_with_its_login_and_query(serve, login, headers):
    shapefile = pytest.importorskip("shapefile")
    with shapefile.Writer("map") as writer:
        writer.field("town", "C")
        writer.point(1, 2)
        writer.record("Oslo")

    def respond(request):
        name, _, query = request.path[1:].partition("?")
        if request.command == "HEAD" or query != "key=1" or not request.headers["Authorization"]:
            return request.answer(401)
        return request.answer(body=Path(name).read_bytes()) if Path(name).exists() else request.answer(404)

    url = f"http://{login}{serve(respond).host}/map.shp?key=1"
    assert rowmill.read(url, http_headers=headers)["town"].to_pylist() == ["Oslo"]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda url: rowmill.read(Path(url)),
        lambda url: rowmill.read(" " + url),
        lambda url: rowmill.read(url.replace("http", "nosuch")),
        lambda url: rowmill.read([{"a": 1}], entity=url),
        lambda url: rowmill.load([{"a": 1}], url),
        rowmill.run,
        lambda url: rowmill.run(Path("a.yaml").write_text(f"input: [{url}") and "a.yaml"),
    ],
)
def test_a_url_in_the_wrong_place_keeps_its_secrets(serve, misuse):
    url = f"http://ann:hush@{serve(Handler.answer).host}/a.csv?sig=hush"
    with pytest.raises(rowmill.RowmillError) as caught:
        misuse(url)
    assert "hush" not in "".join(traceback.format_exception(caught.value)) + repr(rowmill.CsvReader(url))


def append(url, **options):
    return rowmill.load(url, "o.sqlite", table="t", mode="append", **options).rows_written


@pytest.mark.parametrize("asked", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_no_request_comes_before_the_wait_that_was_asked_for(serve, asked):
    times = []

    def respond(request):
        times.append(time.monotonic())
        request.answer(429 if len(times) < 3 else 200, Retry_After=asked())

    assert rowmill.read(f"http://{serve(respond).host}/a.csv").to_pydict() == ROWS
    assert min(times[1] - times[0], times[2] - times[1]) >= 1


def test_an_etag_counts_only_at_the_url_that_answered(serve):
    def respond(request):
        if request.path == "/latest.csv":
            return request.answer(302, b"", Location=request.server.target)
        return request.answer(body=b"day\n" + request.path[1:2].encode(), ETag='"1"')

    server, loads = serve(respond), []
    for server.target in ("/1/hush.csv?sig=hush1", "/1/hush.csv?sig=hush2", "/2/hush.csv?sig=hush3"):
        loads.append((append(f"http://{server.host}/latest.csv", reused_names=True), server.gets()))
    assert loads == [(1, 2), (0, 2), (1, 4)]
    assert b"hush" not in Path("o.sqlite").read_bytes()


def test_a_file_under_a_content_coding_is_known_again(serve):
    server = serve(lambda request: request.answer(body=gzip.compress(BODY), Content_Encoding="gzip", ETag='"1"'))
    assert [append(f"http://{server.host}/a.csv") for _ in range(2)] == [2, 0]


@pytest.mark.parametrize("query", ["policy=", "token=", "Expires=", "api_key=hush&policy=", "sv=1&sig=hush&policy="])
def test_a_parameter_that_is_only_named_like_a_credential_picks_the_data(serve, query):
    server = serve(lambda request: request.answer(body=b"n\n" + request.path[-2:].encode()))
    assert [append(f"http://{server.host}/a.csv?{query}{n}") for n in (17, 18, 17)] == [1, 1, 0]
    assert rowmill.read("o.sqlite")["n"].to_pylist() == [17, 18]


@pytest.mark.parametrize(
    "query",
    [
        "Policy={0}&Signature={0}&Key-Pair-Id={0}",
        "X-Amz-Expires={0}&X-Amz-Signature={0}",
        "sv={0}&se={0}&sig={0}",
        "token=0123456789abcdef{0}&expires={0}",
        "access_token={0}",
    ],
)
def test_new_credentials_do_not_hide_that_a_file_has_changed(serve, query):
    server = serve(lambda request: request.answer(body=b"n\n" + request.path[-1:].encode()))
    append(f"http://{server.host}/a.csv?{query.format(1)}")
    with pytest.raises(rowmill.WriteError, match="has changed"):
        append(f"http://{server.host}/a.csv?{query.format(2)}")


@pytest.mark.parametrize(("body", "added"), [(BODY, 0), (BODY + b"3,10001\n", 1)])
def test_a_ledger_that_took_a_parameter_for_a_credential_still_knows_the_file(serve, monkeypatch, body, added):
    server = serve(lambda request: request.answer(body=request.server.body))
    url, server.body = f"http://{server.host}/a.csv?policy=17", BODY
    with monkeypatch.context() as earlier:
        earlier.setattr(web, "url_identity", urls.shown_url)
        append(url)
    server.body = body
    assert [append(url), append(url)] == [added, 0]


@pytest.mark.parametrize(("path", "options"), [("a.html", {}), ("a.xls", {}), ("report", {"format": "html"})])
def test_a_page_is_read_if_it_is_asked_for(serve, path, options):
    page = b"<html><table><tr><th>n<tr><td>1</table>"
    server = serve(lambda request: request.answer(body=page, Content_Type="text/html"))
    assert rowmill.read(f"http://{server.host}/{path}", **options).to_pydict() == {"n": [1]}


def needs_a_token(request):
    request.answer(200 if "hush" in request.headers.get("Authorization", "") else 401, ETag='"1"')


def test_headers_follow_a_redirect_only_within_their_origin(serve):
    keys = {}

    def respond(request):
        keys[request.path] = request.headers["X-Key"]
        hops = {"/a.csv": "/b.csv", "/b.csv": f"http://{other.host}/c.csv", "/c.csv": "/d.csv"}
        request.answer(302, b"", Location=hops[request.path]) if request.path in hops else request.answer()

    first, other = serve(respond), serve(respond)
    assert rowmill.read(f"http://{first.host}/a.csv", http_headers={"x-key": "hush\n"}).to_pydict() == ROWS
    assert keys == {"/a.csv": "hush", "/b.csv": "hush", "/c.csv": None, "/d.csv": None}


def test_a_new_token_is_the_same_job_and_is_kept_nowhere(serve, cli, write):
    server = serve(needs_a_token)
    url = f"http://{server.host}/a.csv"
    write("e.yaml", "fields:", "- {name: part, type: INT, max: 1}", "- {name: zip, type: STRING}")
    load = ["load", url, "o.sqlite", "--mode", "merge", "--key", "part", "--entity", "e.yaml", "--rejects", "r.jsonl"]
    done = [cli(*load, "--json", "--http-headers", f"Authorization=Basic hush{number}==") for number in (1, 2)]
    assert [each.code for each in done] == [0, 0]
    assert {login for _, _, login in server.seen} == {"Basic hush1==", "Basic hush2=="}
    assert len(rowmill.history("o.sqlite")) == 1
    headers = {"Authorization": "hush"}
    rowmill.check(url, entity="e.yaml", report="r.html", http_headers=headers)
    reader = rowmill.CsvReader(url, http_headers=headers)
    pipeline = rowmill.Pipeline(reader).lookup({"path": url, "http_headers": headers}, "part")
    assert "hush" not in repr([done, pipeline, reader.files()])
    assert not any(b"hush" in Path(name).read_bytes() for name in ("o.sqlite", "r.jsonl", "r.html"))


def test_one_url_under_two_headers_is_read_twice(serve, write, monkeypatch):
    monkeypatch.setenv("SITE", "north")
    server = serve(lambda request: request.answer(body=f"site\n{request.headers['X-Site']}\n".encode()))
    inputs = [f"- {{path: 'http://{server.host}/a.csv', http_headers: {{X-Site: {s}}}}}" for s in ("'${SITE}'", "west")]
    rowmill.run(write("p.yaml", "input:", *inputs, "output: o.csv"))
    assert Path("o.csv").read_text().split() == ["site", "north", "west"]


@pytest.mark.parametrize(
    "headers", ["Bearer hush", ["A: hush"], {"A": "hush\nB: c"}, {"A: hush": ""}, {"A": ["hush"]}, {"A": "hush€"}]
)
def test_a_wrong_header_is_refused_and_not_shown(serve, headers):
    server = serve(Handler.answer)
    with pytest.raises(rowmill.OptionError, match="name of one word") as raised:
        rowmill.read(f"http://{server.host}/a.csv", http_headers=headers)
    assert "hush" not in "".join(traceback.format_exception(raised.value)) and not server.seen
