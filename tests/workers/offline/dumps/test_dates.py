from datetime import UTC, datetime

import pytest

from douse.schemas.errors import UserError


@pytest.fixture
def times(dump_of):
    def times(*cells, **fields):
        dump = dump_of("text\tdate\n" + "".join(f"hi\t{cell}\n" for cell in cells), **fields)
        return [getattr(row, "cause", None) or row.comment.created_at for row in dump]

    return times


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-15T18:30:00Z",
        " 2024-01-15 18:30 ",
        "2024-01-15 19:30:00+01",
        "2024-01-15 13:30:00 -0500",
        "2024-01-15 18:30:00 UTC",
        "2024-01-15 20:30:00 +0200",
        "Mon, 15 Jan 2024 17:30:00 -0100",
        "2024/1/15 18:30",
        "1705343400",
        "1705343400.0",
        "1705343400000",
        "1705343400000000",
        "1705343400000000000",
        "20240115183000",
        "202401151830",
        "20240115T183000Z",
        "45306.7708333333",
        "45306,7708333333",
        "1/15/24 6:30 PM",
        "01/15/2024, 06:30:00\u202fpm",
        "15/01/2024 18:30:00.000",
        "15-01-2024 18:30",
        "15.01.2024 18:30",
        "15-Jan-24 18:30",
        "18:30 15/01/2024",
        "Monday, 15. 1. 2024 18:30",
        "January 15th, 2024 at 6:30pm",
        "Mon, 15 Jan 2024 10:30:00 PST",
        "Mon Jan 15 18:30:00 +0000 2024",
        "Mon Jan 15 2024 19:30:00 GMT+0100 (Central European Standard Time)",
    ],
)
def test_spellings_of_one_moment(times, cell):
    assert times(cell) == [datetime(2024, 1, 15, 18, 30, tzinfo=UTC)]


@pytest.mark.parametrize("cell", ["20240102", "2.1.2024", "Jan 2, 2024", "2024-01-02", "45293"])
def test_a_day_alone_is_its_midnight(times, cell):
    assert times(cell) == [datetime(2024, 1, 2, tzinfo=UTC)]


@pytest.mark.parametrize("cell", ["", " ", "NULL", "NaT", "0", "0000-00-00 00:00:00", "0001-01-01"])
def test_spellings_of_not_set(times, cell):
    assert times(cell) == [None]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("yesterday", "not a date"),
        ("18:30", "not a date"),
        ("1.70534E+09", "rounded"),
        ("12", "not a real date"),
        ("January 2024", "is missing"),
        ("Mon 15 Jan 18:30", "is missing"),
        ("2024-02-30", "day"),
        ("24-01-15", "which number is the year"),
        ("15 Jan 2024 18:30 IST", "unknown time zone"),
    ],
)
def test_a_date_is_never_guessed(times, cell, cause):
    (found,) = times(cell)
    assert found.startswith("bad created_at: ")
    assert cause in found


@pytest.mark.parametrize(("telling", "month"), [("13/02/2024", 2), ("02/13/2024", 1)])
def test_a_date_far_down_the_file_settles_the_order(times, telling, month):
    assert times(*["01/02/2024"] * 2000, telling)[0].month == month


def test_a_file_that_never_settles_the_order_is_refused_until_told(times):
    with pytest.raises(UserError, match=r"at 3: '01/02/2024' could have.*date_order=day-first"):
        times("01/01/2024", "01/02/2024")
    assert times("01/02/2024", date_order="day-first")[0].month == 2
    assert times("01/02/2024", date_order="month-first")[0].month == 1


def test_a_date_against_the_files_order_is_rejected(times):
    assert times("13/01/2024", "01/13/2024")[1].startswith(
        "bad created_at: other dates have the day"
    )


@pytest.mark.parametrize("form", ["%m/%d/%y %I:%M %p", "%d.%m.%Y, %H:%M:%S", "%m/%d/%Y %I:%M:%S%p"])
def test_every_hour_of_a_spreadsheets_day(dump_of, form):
    times = [datetime(2024, 1, 15, hour, 30, tzinfo=UTC) for hour in range(24)]
    rows = dump_of("text\tdate\n" + "".join(f"hi\t{time:{form}}\n" for time in times))
    assert [row.comment.created_at for row in rows] == times
