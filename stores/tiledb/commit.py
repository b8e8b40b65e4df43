"""Publish staged fragments and their ledger entry in one step, by the layout of an array's folder.

TileDB sees a fragment only once a file in `__commits` names it, and one `.con` file may name any number. Metadata
shows at once, so the `.con` file waits in the array's folder under the name of the load's metadata key, and a key
with such a file does not count. Renaming that one file publishes the rows and the entry together.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from rowmill.schema.disk import sync_folder, write_durably
from rowmill.stores.folder.workspace import Workspace
from rowmill.stores.tiledb.array import PENDING_PREFIX, Client

FRAGMENTS, COMMITS, METADATA, SCHEMA = "__fragments", "__commits", "__meta", "__schema"
_OWN = "__*"
"""TileDB's names. On FAT and on shares, macOS puts a `._` file beside each."""


def empty_like(array: Path, new: Path) -> Path:
    """An array with the very same schema files, by whose names fragments know their schema."""
    shutil.copytree(array / SCHEMA, new / SCHEMA)
    for folder in (FRAGMENTS, COMMITS, METADATA, "__fragment_meta", "__labels"):
        (new / folder).mkdir()
    return new


def fragments_of(array: Path) -> list[str]:
    return sorted(path.name for path in (array / FRAGMENTS).glob(_OWN))


def move_fragments(source: Path, array: Path, names: Iterable[str]) -> None:
    """Commit fragments one by one, to an array that is still hidden."""
    for name in names:
        (source / FRAGMENTS / name).rename(array / FRAGMENTS / name)
        (array / COMMITS / f"{name}.wrt").touch()
    sync_folder(array / FRAGMENTS)
    sync_folder(array / COMMITS)


def copy_metadata(array: Path, new: Path) -> None:
    if (array / METADATA).is_dir():
        shutil.copytree(array / METADATA, new / METADATA, dirs_exist_ok=True)


def to_list_again(commits: Iterable[str], read: Callable[[str], bytes]) -> list[str]:
    """Of the files in `__commits`, the fragments that have a file of their own and that no `.con` file names.

    Consolidating commits fails if the first that a `.con` file lists is newer than the last such fragment.
    """
    names = sorted(commits)
    loose = [name.removesuffix(".wrt") for name in names if name.endswith(".wrt")]
    for name in (name for name in names if name.endswith(".con")):
        if not loose:
            break
        listed = read(name)
        loose = [fragment for fragment in loose if fragment.encode() not in listed]
    return loose


def commit_lines(fragments: Iterable[str]) -> str:
    return "".join(f"{COMMITS}/{name}.wrt\n" for name in fragments)


def write_metadata(client: Client, uri: str, values: Mapping[str, str | None], timestamp: int | None = None) -> None:
    """None removes a key."""
    with client.library() as tiledb, tiledb.open(uri, "w", timestamp=timestamp, ctx=client.context()) as array:
        for key, value in values.items():
            if value is None:
                array.array._delete_metadata(key)
            else:
                array.meta[key] = value


def _add_metadata(client: Client, workspace: Workspace, values: Mapping[str, str | None]) -> None:
    """Never in place: one file that is cut short makes all of an array's metadata unreadable."""
    scratch = empty_like(workspace.target, workspace.new_folder() / "array")
    write_metadata(client, str(scratch), values)
    (workspace.target / METADATA).mkdir(exist_ok=True)
    for path in (scratch / METADATA).glob(_OWN):
        path.rename(workspace.target / METADATA / path.name)
    sync_folder(workspace.target / METADATA)


def append(client: Client, workspace: Workspace, staged: Sequence[Path], key: str, record: str) -> None:
    target, sources = workspace.target, {name: array for array in staged for name in fragments_of(array)}
    if not sources:
        _add_metadata(client, workspace, {key: record})
        return
    commits = (path.name for path in (target / COMMITS).glob(_OWN))
    # The key ends in the number of lines that are this load's own.
    key, names = f"{key}.{len(sources)}", [*to_list_again(commits, lambda name: (target / COMMITS / name).read_bytes())]
    names += sources
    listing, pending = workspace.new_folder() / "commit", target / f".{key}"
    write_durably(listing, commit_lines(names))
    try:
        listing.rename(pending)
        sync_folder(target)
        for folder in (FRAGMENTS, COMMITS):
            (target / folder).mkdir(exist_ok=True)
        for name, array in sources.items():
            (array / FRAGMENTS / name).rename(target / FRAGMENTS / name)
        sync_folder(target / FRAGMENTS)
        _add_metadata(client, workspace, {key: record})
        times, version = [int(time) for name in names for time in name.split("_")[2:4]], names[-1].split("_")[-1]
        pending.rename(target / COMMITS / f"__{min(times)}_{max(times)}_{os.urandom(16).hex()}_{version}.con")
    except BaseException:
        clear_leftovers(client, workspace)
        raise
    sync_folder(target / COMMITS)
    sync_folder(target)


def clear_leftovers(client: Client, workspace: Workspace) -> None:
    """Undo every append that stopped short of its last step."""
    for pending in list(workspace.target.glob(PENDING_PREFIX + "*")):
        for line in pending.read_text(encoding="utf-8").splitlines()[-int(pending.suffix[1:]) :]:
            shutil.rmtree(workspace.target / FRAGMENTS / Path(line).name.removesuffix(".wrt"), ignore_errors=True)
        time.sleep(0.02)  # Of two changes to a key in one tick, which is 16 ms on Windows, TileDB may keep either.
        _add_metadata(client, workspace, {pending.name[1:]: None})
        pending.unlink()
