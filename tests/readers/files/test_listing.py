import gzip
import io
import lzma
import os
import tarfile
import zipfile
from pathlib import Path

import pytest

import rowmill


@pytest.fixture
def numbered(write):
    def make(*names):
        for number, name in enumerate(names):
            write(name, "n", str(number))

    return make


def numbers(source, **options):
    return rowmill.read(source, **options)["n"].to_pylist()


@pytest.mark.parametrize("source", ["d", "d/", "d/*", "d/**", "d/**/*.csv", Path("d")])
def test_files_come_in_counting_order(numbered, source):
    numbered("d/part1.csv", "d/part2.csv", "d/part10.csv", "d/sub/a.csv", "d/.hidden.csv", "d/~$lock.csv")
    Path("d/_SUCCESS").touch()
    assert numbers(source) == [0, 1, 2, 3]


def test_a_list_keeps_its_order_and_reads_a_file_once(numbered):
    numbered("a.csv", "b.csv", "c.csv")
    assert numbers(["c.csv", "a.csv", "*.csv", "./a.csv"]) == [2, 0, 1]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links or pipes")
def test_a_folder_gives_only_data(numbered, write):
    numbered("d/a.CSV", "d/_temporary/b.csv", "d/README.md", "d/notes.txt")
    os.mkfifo("d/pipe")
    Path("d/dangling").symlink_to("nowhere")
    assert numbers("d") == [0]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links or pipes")
def test_links_to_folders_are_followed_but_not_in_circles(numbered):
    numbered("d/a.csv", "elsewhere/b.csv")
    Path("d/linked").symlink_to("../elsewhere")
    Path("d/loop").symlink_to(".")
    assert numbers("d") == [0, 1]


def test_a_name_that_looks_like_a_glob_is_first_a_name(numbered):
    numbered("a[1].csv", "a1.csv", "_2020.csv")
    assert numbers("a[1].csv") == [0]
    assert numbers("*0.csv") == [2]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("trip.csv", r"trip\.csv: no such file\. Did you mean 'trips\.csv'"),
        ("x*.csv", r"x\*\.csv: no file matches"),
        ("empty", "empty: holds no file"),
        ("lake", "Delta table"),
        ("a.7z", "Unpack it first"),
        ("a.tar.gz", "cannot read as gzip"),
        ("a.csv.xz", "cannot read as xz"),
        ("hudi", "Hudi table"),
        ("ice", "Iceberg table"),
        ("nosuch://bucket/a.csv", "nosuch:// addresses need fsspec"),
        ("", "not a path"),
    ],
)
def test_what_cannot_be_read_is_named(numbered, source, message):
    numbered("trips.csv", "empty/notes.md", "lake/a.parquet", "lake/_delta_log/0.json", "a.tar.gz", "a.csv.xz")
    numbered("a.7z", "hudi/a.csv", "hudi/.hoodie/log", "ice/data/a.csv", "ice/metadata/v1.metadata.json")
    with pytest.raises(rowmill.ReadError, match=message):
        rowmill.read(source)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile("a.zip", "w", method) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return "a.zip"


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_an_archive_is_a_folder(method):
    members = [("d/10.csv", "n\n10\n"), ("./d/9.csv", "n\n9\n"), ("__MACOSX/d/._9.csv", "\0"), ("README.md", "Hello")]
    table = rowmill.read(zipped(members, method), add_source=True)
    assert table.select(["n", "source_file"]).to_pydict() == {
        "n": [9, 10],
        "source_file": ["a.zip/./d/9.csv", "a.zip/d/10.csv"],
    }


def test_a_lone_member_is_read_whatever_its_name():
    assert numbers(zipped([("export", "n\n1\n")])) == [1]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_members_of_one_name_are_refused():
    with pytest.raises(rowmill.ReadError, match=r"a\.zip: more than one member is called 'a\.csv'"):
        rowmill.read(zipped([("a.csv", "n\n1\n"), ("a.csv", "n\n2\n")]))


def test_a_member_that_fails_its_checksum_is_refused():
    path = Path(zipped([("a.csv", "n\n12345\n")], zipfile.ZIP_STORED))
    path.write_bytes(path.read_bytes().replace(b"12345", b"12346"))
    with pytest.raises(rowmill.ReadError, match=r"a\.zip/a\.csv.*CRC"):
        rowmill.read(path)


def tarred(name, members):
    with tarfile.open(name, "w:" + {"tar": "", "tgz": "gz"}.get(end := name.rpartition(".")[2], end)) as archive:
        for member, content in members.items():
            entry = tarfile.TarInfo(member)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return name


@pytest.mark.parametrize("name", ["a.tar", "a.tgz", "a.tar.gz", "a.tar.xz", "a.tar.bz2"])
def test_a_tar_archive_is_a_folder_and_writes_nothing(name):
    tarred(name, {"../up.csv": b"n\n0\n", "./in/2.csv": b"n\n2\n", "in/10.csv.xz": lzma.compress(b"n\n10\n")})
    assert numbers(name) == [0, 2, 10]
    assert numbers(f"{name}/in/2.csv") == [2]
    assert numbers(f"{name}/in/1*") == numbers(f"*{name[1:]}/**/*.xz") == [10]
    assert not Path("../up.csv").exists()
    with pytest.raises(rowmill.ReadError, match="no member matches 'in/3.csv'"):
        rowmill.read(f"{name}/in/3.csv")


def test_a_tar_archive_cut_between_members_is_refused():
    path = Path(tarred("a.tar", {"1.csv": b"n\n1\n", "2.csv": b"n\n2\n"}))
    path.write_bytes(path.read_bytes()[: path.read_bytes().index(b"2.csv")])
    with pytest.raises(rowmill.ReadError, match="cut short"):
        rowmill.read(path)


def test_an_archive_inside_an_archive_is_read():
    inner = Path(tarred("in.tgz", {"1.csv": b"n\n1\n"})).read_bytes()
    assert numbers(zipped([("2.csv", "n\n2\n"), ("in.tgz", inner)])) == [2, 1]


def test_gzip_may_be_padded_with_zeros():
    Path("a.csv.gz").write_bytes(gzip.compress(b"n\n1\n") + bytes(500))
    assert numbers("a.csv.gz") == [1]


def test_a_file_is_known_by_its_first_bytes_where_its_name_does_not_tell(numbered):
    numbered("a.csv")
    rowmill.load("a.csv", "table", to_format="parquet")
    Path("packed").write_bytes(gzip.compress(b'{"n": 1}'))
    Path("records.txt").write_text('[{"n": 2}]')
    Path(zipped([("a.csv", "n\n3\n")])).rename("download")
    assert numbers(["table", "packed", "records.txt", "download"]) == [0, 1, 2, 3]
    Path("firmware.bin").write_bytes(bytes(range(128)) * 4)
    with pytest.raises(rowmill.ReadError, match=r"firmware\.bin: this is a binary file"):
        rowmill.read("firmware.bin")


def test_any_fsspec_address_is_read_and_written(numbered):
    import fsspec

    memory = fsspec.filesystem("memory")
    memory.pipe({"/listing/2.csv": b"n\n2\n", "/listing/deep/10.csv.gz": gzip.compress(b"n\n10\n")})
    assert numbers("memory://listing/*.csv") == numbers("memory://listing/2.csv") == [2]
    rowmill.load("memory://listing", "memory://written/all.csv")
    assert memory.ls("/written", detail=False) == ["/written/all.csv"]
    assert memory.cat("/written/all.csv") == b"n\n2\n10\n"
    with pytest.raises(rowmill.WriteError, match="already exists"):
        rowmill.load("memory://listing", "memory://written/all.csv")


def test_readers_of_one_file_in_memory_each_have_their_own_position():
    import fsspec

    fsspec.filesystem("memory").pipe("/shared.csv", b"n\n1\n2\n")
    (file,) = rowmill.CsvReader("memory://shared.csv").files()
    first, second = file.open_stored(), file.open_stored()
    assert (first.read(4), second.read(4), first.read(4)) == (b"n\n1\n", b"n\n1\n", b"2\n")


def test_a_file_address_is_a_path(numbered):
    numbered("my data.csv")
    assert numbers(Path("my data.csv").resolve().as_uri()) == [0]


def test_files_that_are_passed_over_are_named(numbered):
    numbered("d/a.csv", "d/b.txt", "d/_2020.csv", "d/c.pdf", "d/_SUCCESS", "d/.a.csv.crc")
    notices = rowmill.load("d", "o.parquet").notices
    assert notices == (
        "d: passed over 3 files: 'd/_2020.csv', 'd/b.txt', 'd/c.pdf'. To read one, name it or use a glob.",
    )


def test_remote_folders_that_are_named_like_secrets_or_archives_are_plain_folders():
    import fsspec

    names = ["token_id=1/a.csv", "token_id=2/a.csv", "unpacked.zip/a.csv", "unpacked.zip/b.csv"]
    files = {f"/named/{name}": f"n\n{number}\n".encode() for number, name in enumerate(names)}
    fsspec.filesystem("memory").pipe(files | {"/top.zip": Path(zipped([("a.csv", "n\n9\n")])).read_bytes()})
    assert rowmill.read("memory://named/token*/a.csv").to_pydict() == {"n": [0, 1], "token_id": [1, 2]}
    assert numbers("memory://named/unpacked.zip/b.csv") == numbers("memory://named/*.zip/b.csv") == [3]
    assert numbers("memory://top.zip/a.csv") == [9]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links or pipes")
def test_links_in_a_tar_archive_are_read_as_on_a_disk(numbered):
    numbered("d/2024.csv", "d/blobs/af01")
    Path("d/latest.csv").symlink_to("2024.csv")
    Path("d/other.csv").symlink_to("blobs/af01")
    os.link("d/2024.csv", "d/twin.csv")
    with tarfile.open("a.tar", "w") as archive:
        archive.add("d")
    assert numbers("a.tar") == numbers("d") == [0, 1, 0]
    assert numbers("a.tar/d/latest.csv") == [0]
    Path("d/out.csv").symlink_to("../elsewhere.csv")
    with tarfile.open("a.tar", "w") as archive:
        archive.add("d")
    with pytest.raises(rowmill.ReadError, match=r"out\.csv: this link leads to no file"):
        rowmill.read("a.tar")


def test_a_member_is_named_through_inner_archives_and_backslashes():
    inner = Path(tarred("in.tgz", {"1.csv": b"n\n1\n", "2.csv": b"n\n2\n"})).read_bytes()
    zipped([("day=3\\a.csv", "n\n3\n"), ("in.tgz", inner)])
    assert numbers("a.zip/in.tgz/2.csv") == numbers("?.zip/in.tgz/2*") == [2]
    assert rowmill.read("a.zip/day=3/a.csv").to_pydict() == {"n": [3], "day": [3]}


def test_an_empty_archive_is_an_empty_folder():
    with pytest.raises(rowmill.ReadError, match="holds no file"):
        rowmill.read(zipped([]))


def test_an_archive_of_workbooks_is_not_taken_for_one():
    rowmill.load([{"n": 1}], "a.xlsx")
    Path(zipped([("a.xlsx", Path("a.xlsx").read_bytes())], zipfile.ZIP_STORED)).rename("download")
    assert numbers("download") == numbers(Path("a.xlsx").rename("book")) == [1]
