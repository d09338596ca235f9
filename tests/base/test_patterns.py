import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from okfkit.base.errors import OkfError
from okfkit.base.patterns import path_matcher

PIECES = st.lists(st.sampled_from(["*", "*", "*", "a", "b", "?", "/", "[ab]", "\\*"]), min_size=1, max_size=7)


@settings(max_examples=500)
@given(PIECES.map("".join), st.lists(st.text("aab/*", min_size=1, max_size=7), min_size=5))
def test_patterns_match_as_the_library_has_them(pattern, paths):
    plain = GitIgnoreSpec.from_lines([pattern], backend="simple")
    assert list(map(path_matcher([pattern]), paths)) == list(map(plain.match_file, paths))


def test_a_pattern_from_a_cloned_vault_cannot_take_for_ever():
    assert not path_matcher(["*a" * 30 + "b"])("a" * 250)
    with pytest.raises(OkfError, match="more than 4"):
        path_matcher(["**/a/" * 20])
