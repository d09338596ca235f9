import pytest

from okfkit.base.times import format_instant, parse_instant


@pytest.mark.parametrize(
    ("written", "formatted"),
    [
        ("2027-01-05", "2027-01-05T00:00:00Z"),
        ("1969-07-20T22:17:40.5+02:00", "1969-07-20T20:17:40Z"),
        ("9999-12-31T23:59:59-10:00", "9999-12-31T23:59:59Z"),
        ("0001-01-01T00:00:00+10:00", "0001-01-01T00:00:00Z"),
    ],
)
def test_any_time_that_can_be_read_can_be_written(written, formatted):
    assert format_instant(parse_instant(written)) == formatted
