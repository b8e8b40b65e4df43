import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rowmill import Field
from rowmill.schema import key_index
from rowmill.schema.key_index import KeyIndex, KeySet

KINDS = {
    "close": (st.tuples(st.integers(-5, 20)), [pa.int64()]),
    "far": (st.tuples(st.sampled_from([-(2**63), -1, 0, 1, 2**40, 2**63 - 2, 2**63 - 1])), [pa.int64()]),
    "text": (st.tuples(st.text("ab", max_size=3)), [pa.string()]),
    "pair": (st.tuples(st.integers(0, 3), st.text("ab", max_size=1)), [pa.int64(), pa.string()]),
    "nulls": (st.tuples(st.none() | st.integers(0, 2)), [pa.int64()]),
    "zeros": (
        st.tuples(st.none() | st.text("1", max_size=1), st.sampled_from([0.0, -0.0, 1.5, None])),
        [pa.string(), pa.float64()],
    ),
}


def columns(rows, types):
    return [pa.array([row[at] for row in rows], dtype) for at, dtype in enumerate(types)]


def fields(types):
    return [Field(f"c{at}", dtype) for at, dtype in enumerate(types)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("collide", [False, True])
@given(data=st.data())
def test_an_index_agrees_with_a_python_list(kind, collide, data):
    rows, types = KINDS[kind]
    own, sought = data.draw(st.lists(rows, max_size=20)), data.draw(st.lists(rows, max_size=20))
    with pytest.MonkeyPatch.context() as patch:
        if collide and pa.string() in types:
            patch.setattr(key_index, "rank_of", lambda keys: np.zeros(len(keys[0]), np.int64))
        index = KeyIndex(columns(own, types), fields(types))
        assert index.firsts.tolist() == [own.index(key) for key in own]
        assert index.find(columns(sought, types)).tolist() == [own.index(key) if key in own else -1 for key in sought]


def test_a_key_that_the_type_cannot_hold_equals_nothing_not_even_a_null():
    index = KeyIndex([pa.array([None, 1])], fields([pa.int64()]))
    assert index.find([pa.array([1.0, 1.5, None])]).tolist() == [1, -1, 0]


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data(), memory=st.sampled_from([100, 10**9]))
def test_a_set_matches_the_first_of_each_key_in_any_memory(kind, data, memory):
    rows, types = KINDS[kind]
    own, sought = data.draw(st.lists(rows, min_size=1, max_size=12)), data.draw(st.lists(rows, max_size=12))
    keys = KeySet(fields(types), memory)
    for start in range(0, len(own), 5):
        keys.add([*columns(own[start : start + 5], types), pa.array(range(len(own))[start : start + 5])])
    tables = (pa.table([*columns([key], types), [at]], [*keys.names, "at"]) for at, key in enumerate(sought))
    pairs = [
        (at, bucket.carried[0][row].as_py())
        for bucket, matches in keys.beside(tables)
        for table, found in matches
        for at, row in zip(table["at"].to_pylist(), found.tolist(), strict=True)
        if row >= 0
    ]
    assert sorted(pairs) == [(at, own.index(key)) for at, key in enumerate(sought) if key in own]
    assert sum(map(len, keys.distinct())) == len(set(own))
