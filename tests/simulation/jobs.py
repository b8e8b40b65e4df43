"""The options of a nightly job, and the definition that has them."""

from dataclasses import dataclass

from hypothesis import strategies as st

DECLARED = ("id", "day", "ts", "n")
"""The columns that every job declares INT, so that garbage in them is a fault on the first night too."""


@dataclass(frozen=True)
class Job:
    mode: str = "append"
    suffix: str = ".csv"
    key: bool = False
    track: bool = False
    replace_changed: bool = False
    replace_by: bool = False
    latest_by: bool = False
    keep_stored: bool = False
    delete_missing: bool = False
    delete_when: bool = False
    """The rows of day 3 are markers."""
    keep_history: bool = False
    whole_rows: bool = False
    new_only: bool = False
    evolve: bool = False
    skip_bad_files: bool = False
    rejects: bool = False
    each: bool = False
    children: bool = False
    entity: bool = False
    """An entity, in which `remark` is an alias of `note`."""
    references: bool = False
    steps: bool = False
    schema: bool = False
    edition: int = 0
    """How often its steps or options have been edited."""

    @property
    def merges(self):
        return self.mode == "merge"

    @property
    def tracks(self):
        return self.track or self.replace_changed

    @property
    def tables(self):
        return ("shops", "sales") if self.each else ("sales",)

    def entity_of(self, table):
        fields = [{"name": name, "type": "INT"} for name in (*DECLARED, "v", *"w" * self.steps)]
        fields.append({"name": "note", "type": "STRING", "aliases": ["remark"], "optional": True})
        fields.append({"name": "shop", "type": "INT"})
        if self.references and table == "sales":
            fields[-1]["references"] = "shops.id"
        return {"fields": fields}

    def definition(self, place):
        """`place` has the options that say where the rows go."""
        flags = "track", "replace_changed", "keep_stored", "delete_missing", "new_only", "evolve", "children"
        flags += "keep_history", "whole_rows"
        columns = {"key": "id", "replace_by": "day", "latest_by": "ts", "delete_when": "day == 3 and id < 1000"}
        output = place | {"mode": self.mode} | {name: True for name in flags if getattr(self, name)}
        output |= {name: column for name, column in columns.items() if getattr(self, name)}
        source = {"path": "in" if self.each else "in/sales"}
        definition = {"input": source, "output": output, "each": self.each, "skip_bad_files": self.skip_bad_files}
        if self.steps:
            definition["steps"] = [{"filter": "ts != 0"}, {"derive": {"w": f"n + {self.edition}"}}]
        else:
            source["nulls"] = [f"none{self.edition}"]
        if self.entity:
            tables = {table: self.entity_of(table) for table in self.tables}
            definition["entity"] = {"tables": tables} if self.each else tables["sales"]
        else:
            source["types"] = dict.fromkeys((*DECLARED, "shop"), "INT")
        return definition | ({"rejects": "rejects.jsonl"} if self.rejects else {})


def sometimes(times, out_of):
    return st.sampled_from([False] * (out_of - times) + [True] * times)


_RULES = [
    {"mode": "append"},
    {"mode": "append", "replace_changed": True},
    {"mode": "append", "replace_changed": True},
    {"mode": "append", "replace_by": True},
    {"mode": "append", "replace_by": True, "replace_changed": True},
    {"mode": "merge"},
    {"mode": "merge"},
    {"mode": "merge", "latest_by": True},
    {"mode": "merge", "keep_stored": True},
    {"mode": "merge", "delete_missing": True},
    {"mode": "merge", "delete_when": True},
    {"mode": "merge", "delete_when": True, "delete_missing": True},
    {"mode": "replace"},
]
_SHAPES = [
    {},
    {"evolve": True},
    {"entity": True},
    {"entity": True, "evolve": True},
    {"entity": True, "references": True},
    {"children": True},
    {"children": True, "evolve": True},
]


@st.composite
def jobs(draw, site):
    options = draw(st.sampled_from(_RULES)) | draw(st.sampled_from(_SHAPES))
    for name, times in ("track", 2), ("skip_bad_files", 2), ("rejects", 3), ("each", 1), ("steps", 1):
        options[name] = draw(sometimes(times, 4))
    if not site.evolves:
        options |= {"evolve": False, "mode": options["mode"].replace("replace", "append")}
    if options["mode"] == "merge":
        is_alone = not (options.get("children") or options.get("references"))
        options |= {"whole_rows": draw(sometimes(1, 4)), "keep_history": is_alone and draw(sometimes(1, 3))}
    needs_key = options["mode"] == "merge" or options.get("children") or site.needs_key
    return Job(
        **options,
        key=bool(needs_key or draw(sometimes(1, 4))),
        schema=site.has_schemas and draw(st.booleans()),
        suffix=".jsonl" if options.get("children") or draw(sometimes(1, 4)) else ".csv",
    )
