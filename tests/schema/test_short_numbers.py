import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from rowmill.schema.column import Column, Kind
from rowmill.schema.entity import Field
from rowmill.schema.scan import Reading

short = st.from_regex(r"-?([0-9]{1,8}|[0-9]{0,7}\.[0-9]{1,7})", fullmatch=True).filter(lambda t: len(t) <= 8)


@given(st.lists(short, min_size=1, max_size=200), st.sampled_from(".,"))
def test_arithmetic_gives_the_very_doubles_that_python_parses(texts, mark):
    column = Column(pa.array([text.replace(".", mark) for text in texts]), Kind.TEXT)
    values, misfits = column.convert(Field("v", "DOUBLE", lenient=True), Reading(mark))
    assert not misfits
    assert [value.hex() for value in values.to_pylist()] == [float(text).hex() for text in texts]


def test_every_price_up_to_a_thousand_is_exact():
    texts = [f"{cents // 100}.{cents % 100:02}" for cents in range(100_000)]
    values, _ = Column(pa.array(texts), Kind.TEXT).convert(Field("v", "DOUBLE"), Reading("."))
    assert values.to_pylist() == list(map(float, texts))
