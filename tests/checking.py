"""Run a check as the pipeline does, but with partitions, memory and stored rows of the test's choosing."""

import pickle
from contextlib import closing

import numpy as np

from rowmill import Entity
from rowmill.pipeline.checks.check import Surroundings


def pieces(table, rows):
    return [(start, table.slice(start, rows)) for start in range(0, table.num_rows, rows)]


def run_check(check, table, *, rows=10**6, memory=2**28, stored=None, merge_key=()):
    """Each row's place is its number."""

    def scan(columns):
        staying = stored.join(table.select(merge_key), merge_key, join_type="left anti") if merge_key else stored
        return (piece.select(columns) for _, piece in pieces(staying, rows))

    surroundings = Surroundings(memory, None if stored is None else scan, tuple(merge_key))
    with closing(check.start(Entity.of(table.schema), surroundings)) as running:
        summarize = pickle.loads(pickle.dumps(running.summarize))
        for start, piece in [(0, table.slice(0, 0)), *pieces(table, rows)]:
            running.add(pickle.loads(pickle.dumps(summarize(piece, np.arange(start, start + piece.num_rows)))))
        running.finish()
