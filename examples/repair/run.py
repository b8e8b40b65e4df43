"""Set bad rows aside, mend some of them, and replay."""

from pathlib import Path

import rowmill

rejects = Path("out/stock.rejects.jsonl")
print(rowmill.load("stock.csv", "out/stock.sqlite", types={"count": "INT"}, rejects=rejects, mode="replace"))

# What a person would do in an editor: change the text of the rows that they can mend.
rejects.write_text(rejects.read_text().replace("tarp,six", "tarp,6").replace("pegs, long", "long pegs"))

print(rowmill.replay(rejects, "out/stock.sqlite"))
print(rowmill.read("out/stock.sqlite").sort_by("shelf").to_pydict())
