"""The shape of the source, as docs/architecture.md gives it."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = ["schema", "readers", "writers", "stores", "pipeline", "rowmill"]


@cache
def modules():
    """Each module's layer and tree, by its installed name."""
    found = {}
    for layer in LAYERS:
        for path in (ROOT / layer).rglob("*.py"):
            if path.resolve().is_relative_to((ROOT / layer).resolve()):
                parts = [part for part in path.relative_to(ROOT).with_suffix("").parts if part != "__init__"]
                name = ".".join(parts if layer == "rowmill" else ["rowmill", *parts])
                found[name] = layer, ast.parse(path.read_text(encoding="utf-8"))
    return found


def imported_by(name):
    """Those inside functions and under TYPE_CHECKING count too."""
    found = set()
    for node in ast.walk(modules()[name][1]):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{name} has a relative import"
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            found.update(member if member in modules() else node.module for member in members)
    return found.intersection(modules()) - {name}


def test_imports_run_one_way():
    level = {name: LAYERS.index(layer) for name, (layer, _) in modules().items()}
    assert len(level) > 200
    assert [(name, other) for name in level for other in imported_by(name) if level[other] > level[name]] == []


def test_imports_make_no_circle():
    TopologicalSorter({name: imported_by(name) for name in modules()}).prepare()


def test_the_folders_of_the_pipeline_import_one_way():
    folder_of = {name: name.split(".")[2] for name in modules() if name.startswith("rowmill.pipeline.")}
    folders = TopologicalSorter()
    for name, folder in folder_of.items():
        folders.add(folder, *{folder_of.get(other, folder) for other in imported_by(name)} - {folder})
    order = list(folders.static_order())
    assert order.index("execution") < order.index("changes") < order.index("loading")
