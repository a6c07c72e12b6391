from hypothesis import given
from hypothesis import strategies as st

from harness.web.views import shorten_names


@given(
    st.lists(
        st.tuples(st.sampled_from(["", "x" * 30]), st.text("ab", min_size=1, max_size=20)),
        min_size=1,
        unique=True,
    )
)
def test_shorten_names_gives_short_distinct_names(parts):
    short = shorten_names([start + middle + start for start, middle in parts])
    assert len(set(short)) == len(parts) and max(map(len, short)) <= 18
