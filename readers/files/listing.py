"""Expand paths, globs, folders and archives into files, in a stable order."""

import glob
import os
import re
from collections.abc import Callable, Collection, Container, Iterator, Mapping
from itertools import filterfalse
from pathlib import Path

import attrs

from rowmill.readers.files import systems
from rowmill.readers.files.file import File, Headers, format_suffix, reading
from rowmill.readers.files.globbing import glob_matches, in_order, is_hidden, is_marker, is_system_file
from rowmill.readers.files.packing import ARCHIVES
from rowmill.readers.files.signatures import UNTELLING
from rowmill.readers.files.trees import DiskTree, KeyTree, Tree, archive_members, file_at, remote_tree
from rowmill.schema.errors import ReadError, listing, plural, suggest
from rowmill.schema.passwords import masked

_OTHER_PACKING = (".7z", ".rar")
_NOTE = re.compile(r"(?i)(^|/)[\d_-]*(read[ _-]?me|licen[cs]e|copying|instructions)\.txt$")
"""What is never data, even on a day when nothing else has arrived."""
_IN_TRANSIT = ("part", "partial", "filepart", "crdownload", "download", "tmp")
_COMPANIONS = (".dbf", ".shx", ".prj", ".cpg", ".sbn", ".sbx", ".qix", ".xml")


class NothingToRead(ReadError):
    """A folder or a glob gave no file, though the place itself is there."""


Unopened = Callable[[File, ReadError], None]
"""Is told of a file that is listed and cannot be opened: a damaged archive, or a link that leads nowhere."""


def _refuse(_: File, error: ReadError) -> None:
    raise error


def find_files(
    paths: Collection[str | File],
    access: systems.FileAccess,
    suffixes: Container[str],
    unopened: Unopened = _refuse,
    headers: Mapping[str, str] | None = None,
) -> list[File]:
    """Each file once. From a folder or an archive, only those with one of the suffixes."""
    if not paths:
        raise ReadError("there is nothing to read. Give at least one path.")
    found: dict[tuple[str, str], File] = {}
    for path in paths:
        if not isinstance(path, File):
            files = _FileSearch(path, access.file_access(), suffixes, unopened, tuple((headers or {}).items())).files()
        elif path.suffix in ARCHIVES:
            files = _FileSearch(path.name, path.access, suffixes, unopened).files(path)
        else:
            files = [path]
        for file in files:
            # What the ledger takes for a token may pick the data, as in ?token=gold.
            found.setdefault((file.identity, file.url), file)
    return list(found.values())


def _at_archive(path: str, is_folder: Callable[[str], bool] = lambda _: False) -> tuple[str, str]:
    """The path up to its first archive, and what it names inside."""
    parts = path.split("/")
    for count, part in enumerate(parts[:-1], 1):
        if format_suffix(part) in ARCHIVES and not is_folder(outer := "/".join(parts[:count])):
            return outer, "/".join(parts[count:])
    return path, ""


def _refuse_table(tree: Tree, folder: str, names: list[str], shown: str) -> None:
    """A table's folder also holds files whose rows were removed or overwritten."""
    if "_delta_log/" in names:
        kind, advice = "a Delta", "Name the table's own folder, with `format='delta'`."
    elif ".hoodie/" in names:
        kind, advice = "a Hudi", "Export it to Parquet with a Hudi reader first."
    elif "metadata/" in names and any(".metadata.json" in name for name in tree.children(folder + "metadata/")):
        kind, advice = "an Iceberg", "Read it with pyiceberg, and give rowmill the Arrow table."
    else:
        return
    raise ReadError(f"{shown}: this is {kind} table, whose files include rows that were removed. {advice}")


@attrs.define
class _FileSearch:
    """The files of one path."""

    path: str
    access: systems.FileAccess
    suffixes: Container[str]
    unopened: Unopened
    headers: Headers = attrs.field(default=(), repr=False)
    passed_over: list[str] = attrs.Factory(list)
    has_failed: bool = False

    def files(self, archive: File | None = None) -> list[File]:
        if not self.path or "\0" in self.path:
            raise ReadError(f"{self.path!r} is not a path. Name a file, a folder or a glob, or `-` for standard input.")
        with reading(masked(self.path)):
            found, inner = ([archive], "") if archive else self._found()
            files = [member for file in found for member in self._opened(file, inner)]
        shapes = {file.name[:-4].lower() for file in files if file.suffix == ".shp"}
        files = [file for file in files if not (file.suffix == ".dbf" and file.name[:-4].lower() in shapes)]
        is_glob = glob.has_magic(inner if systems.is_web(self.path) else self.path)
        # Notes and licences lie beside data under such names, so a folder gives them only when it has nothing else.
        if not is_glob:
            has_data = any(file.suffix not in UNTELLING for file in files)
            notes = {f.name for f in files if f.suffix in UNTELLING and (has_data or _NOTE.search(f.below))}
            self.passed_over += notes
            files = [file for file in files if file.name not in notes]
        taken = {file.name for file in files}
        maps = {name[:-4] for name in taken if name.lower().endswith(".shp")}
        left = [
            name
            for name in in_order(set(self.passed_over) - taken)
            if not (format_suffix(name) in _COMPANIONS and name[:-4].removesuffix(".shp") in maps)
        ]
        if maps:
            files = [file for file in files if not file.name.lower().endswith(".shp.xml")]
        if not files and self.has_failed:
            return []
        if not files:
            seen = f", only {listing(left, 3)}. Name those with a glob" if left else ""
            raise NothingToRead(f"{masked(self.path)}: holds no file of a known format{seen}.")
        if left:
            notice = f"passed over {plural(len(left), 'file')}: {listing(left, 5)}. To read one, name it or use a glob."
            arriving = tuple(filter(self._is_arriving, left))
            files[0] = attrs.evolve(files[0], notices=(f"{masked(self.path)}: {notice}",), arriving=arriving)
        return files

    def _is_arriving(self, name: str) -> bool:
        whole, _, ending = name.rpartition(".")
        suffix = format_suffix(whole)
        return ending.lower() in _IN_TRANSIT and (suffix in self.suffixes or suffix in ARCHIVES)

    def _opened(self, file: File, inner: str) -> list[File]:
        try:
            return self._unpacked(file, inner)
        except ReadError as error:
            return self._failed(file, error)

    def _listed(self, tree: Tree, path: str, below: str) -> list[File]:
        try:
            return [tree.file(path, below)]
        except ReadError as error:
            return self._failed(File(name=masked(path), location=path), error)

    def _failed(self, file: File, error: ReadError) -> list[File]:
        self.unopened(file, error)
        self.has_failed = True
        return []

    def _found(self) -> tuple[list[File], str]:
        """The files that the path names, and what it names inside them if they are archives."""
        if systems.is_web(self.path):
            from rowmill.readers.files import urls, web

            path, query = urls.split_query(self.path)
            outer, inner = _at_archive(path, lambda host: host.count("/") == 2)
            return [web.file_at(outer + query, takes_pages=".html" in self.suffixes, sent=self.headers)], inner
        outer, inner = _at_archive(self.path.replace(os.sep, "/"), self._is_folder)
        found = self._outer(outer)
        if inner and any(file.suffix not in ARCHIVES for file in found):
            return self._outer(self.path), ""  # A glob matched folders that are only named like archives.
        return found, inner

    def _is_folder(self, path: str) -> bool:
        if systems.is_remote(path):
            return not glob.has_magic(path) and file_at(path, self.access) is None
        return Path(path).is_dir()

    def _outer(self, path: str) -> list[File]:
        is_literal = not glob.has_magic(path) or (not systems.is_remote(path) and Path(path).exists())
        path = path.replace(os.sep, "/")
        root = path.removesuffix("/") + "/" if is_literal else re.sub(r"[^/]*[*?[].*", "", path, count=1, flags=re.S)
        if re.fullmatch(r"\w+://", root):
            raise ReadError(f"{masked(path)}: name one bucket in full, as in s3://bucket/trips/*.csv.")
        if file := file_at(path, self.access):
            return [file]
        pattern = [] if is_literal else path[len(root) :].split("/")
        if systems.is_remote(path):
            files = self._search(remote_tree(root, self.access), "", pattern, masked(root))
            if files is None:
                cause, failure = ("no key matches", NothingToRead) if pattern else ("no such bucket or key", ReadError)
                raise failure(f"{masked(path)}: {cause}. {systems.advice_for(path, '') or 'Check the address.'}")
        elif (files := self._search(DiskTree(), root, pattern, "") if Path(root).is_dir() else None) is None:
            raise (NothingToRead if Path(root).is_dir() else ReadError)(_absence(path, bool(pattern)))
        return files

    def _search(self, tree: Tree, root: str, pattern: list[str], shown: str) -> list[File] | None:
        """What a glob matches below the root, with the data in each folder that it matches. None if nothing does."""
        matches = in_order(glob_matches(tree, root, pattern))
        if not matches or not (isinstance(tree, DiskTree) or tree.children(root)):
            return None
        paths: dict[str, None] = {}
        for match in matches:
            is_folder = not match or match.endswith("/")
            paths |= dict.fromkeys(in_order(self._walk(tree, match, shown, ())) if is_folder else [match])
        return [file for path in paths for file in self._listed(tree, path, path[len(root) :])]

    def _walk(self, tree: Tree, folder: str, shown: str, above: tuple[str, ...]) -> Iterator[str]:
        """Links to folders are followed, unless they lead back to one that is being walked."""
        if (real := tree.real(folder)) in above:
            return
        names = tree.children(folder)
        _refuse_table(tree, folder, names, (shown + folder).removesuffix("/"))
        for name in filterfalse(is_system_file, names):
            if name.endswith("/"):
                yield from () if is_hidden(name) else self._walk(tree, folder + name, shown, (*above, real))
            elif name.startswith((".", "~$", "_rowmill")) or is_marker(name):
                continue
            elif not is_hidden(name) and ((suffix := format_suffix(name)) in ARCHIVES or suffix in self.suffixes):
                yield folder + name
            else:
                self.passed_over.append(shown + folder + name)

    def _unpacked(self, file: File, inner: str) -> list[File]:
        if file.suffix in _OTHER_PACKING:
            raise ReadError(f"{file.name}: a {file.suffix} archive cannot be read. Unpack it first.")
        if file.suffix not in ARCHIVES:
            return [file]
        if file.member.count("/") > 20:
            raise ReadError(f"{file.location}: its archives lie too deep inside each other. Unpack the one you want.")
        members = archive_members(file)
        outer, within = (inner, "") if inner in members else _at_archive(inner)
        if within and outer in members:
            return self._unpacked(members[outer], within)
        visible = [name for name in members if not any(map(is_hidden, re.findall(r"[^/]+/?", name)))]
        # A lone member is taken whatever it is called, unless the archive merely lies in a folder.
        is_named = not file.below or format_suffix(self.path) in ARCHIVES
        if inner in members or (not inner and len(visible) == 1 and is_named):
            found: list[File] | None = [members[inner or visible[0]]]
        else:
            tree = KeyTree(members, lambda name, _: members[name])
            found = self._search(tree, "", inner.split("/") if inner else [], file.name + "/")
        if found is None and inner and not file.below:
            raise ReadError(f"{file.name}: no member matches {inner!r}. {suggest(inner, visible)}")
        return [each for member in found or () for each in self._unpacked(member, "")]


def _absence(path: str, is_glob: bool) -> str:
    if re.match(r"\w{2,}:/(?!/)", path):
        return f"{masked(path)}: an address needs two slashes. In Python, give it as a string, and not as a Path."
    if is_glob:
        return f"{masked(path)}: no file matches. Check the pattern; ** reaches into folders."
    folder = Path(path).parent
    nearest = suggest(Path(path).name, (each.name for each in folder.iterdir())) if folder.is_dir() else ""
    return f"{masked(path)}: no such file. {nearest if nearest.startswith('Did') else 'Check the path.'}"
