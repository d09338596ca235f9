import pytest

from okfkit.base.database import open_state
from okfkit.base.errors import OkfError
from tests.support.platforms import needs_mode_bits

STEPS = ["CREATE TABLE t (a);\nINSERT INTO t VALUES (1)", "ALTER TABLE t ADD b DEFAULT 2"]


def test_state_is_migrated_whole_and_a_newer_format_is_refused(tmp_path):
    file = str(tmp_path / "own" / "state.db")
    open_state(file, STEPS[:1]).close()
    assert open_state(file, STEPS).execute("SELECT * FROM t").fetchall() == [(1, 2)]
    with pytest.raises(OkfError, match="newer"):
        open_state(file, STEPS[:1])


@needs_mode_bits
def test_state_is_the_owners_alone(tmp_path):
    open_state(str(file := tmp_path / "own" / "state.db"), STEPS).close()
    assert (file.stat().st_mode & 0o77, file.parent.stat().st_mode & 0o77) == (0, 0)


def test_damaged_state_is_kept_aside(tmp_path):
    (file := tmp_path / "state.db").write_bytes(b"not a database" * 100)
    assert open_state(str(file), STEPS).execute("SELECT a FROM t").fetchall() == [(1,)]
    assert [kept.read_bytes()[:14] for kept in tmp_path.glob("*.damaged-*")] == [b"not a database"]
