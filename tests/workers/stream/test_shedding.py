"""On a simulated clock, with the real limits."""

import random
from datetime import UTC, datetime
from itertools import product
from types import SimpleNamespace

import pytest

from douse.schemas.comment import Comment
from douse.schemas.environment import as_variables, settings_from
from douse.schemas.errors import UserError
from douse.workers.stream import shedding
from douse.workers.stream.intake import Intake
from support.scripted import ScriptedScorer

START = 1_800_000_000
VARIABLE = "DOUSE_FALLBACK__SHED_AFTER"
FAST = ScriptedScorer("fast")


@pytest.fixture
def run(monkeypatch):
    def run(arrivals, first_stage=FAST, outage=0, storing=0, future_share=0, **env):
        """One batch arrives at each time, and takes 1 s, or 0.05 s if shed. Returns the delays.

        Redis then takes `storing` seconds, and is down for `outage` seconds in the 20th batch.
        """
        now, chance = START, random.Random(0)
        clock = SimpleNamespace(time=lambda: now, monotonic=lambda: now)
        monkeypatch.setattr(shedding, "time", clock)
        scorer = SimpleNamespace(first_stage=first_stage, fallback=ScriptedScorer("linear"))
        shedder, delays = shedding.Shedder(settings_from(env).fallback, scorer), ([], [])
        for number, arrival in enumerate((START + each for each in arrivals), 1):
            now = max(now, arrival)
            comment = Comment("1", "", created_at=datetime.fromtimestamp(arrival, UTC))
            stamps = [arrival, arrival + 86400] if chance.random() < future_share else [arrival]
            intake = Intake([comment], arrivals={chance.randrange(6): stamps})
            with shedder.working():
                with shedder.scoring(intake) as shed:
                    now += 0.05 if shed else 1
                now += storing + outage * (number == 20)
            delays[shed].append(now - arrival)
        return delays

    return run


RAID = [n / 10 for n in range(6000)]


def test_a_raid_is_held_near_the_limit_and_the_whole_model_scores_what_it_can(run):
    whole, shed = run([*RAID, *range(700, 800, 2)])
    assert 30 < max(whole + shed) < 60
    assert len(whole) > 300 and whole[-50:] == [1] * 50


@pytest.mark.parametrize("hindrance", [{"storing": 0.04}, {"future_share": 0.2}], ids=str)
def test_time_spent_storing_and_timestamps_from_the_future_hide_no_raid(run, hindrance):
    whole, shed = run(RAID, **hindrance)
    assert max(whole + shed) < 60


def test_catching_up_after_an_outage_sheds_nothing(run):
    whole, shed = run([1.2 * n for n in range(20_000)], outage=3600)
    assert max(whole) > 3600 and whole[-1] == pytest.approx(1) and not shed


@pytest.mark.parametrize(("load", "late"), [(0.5, False), (2, True)])
def test_a_backlog_read_one_partition_at_a_time_is_late_only_if_it_grows(load, late):
    delay, delays = shedding.OverloadDelay(), []
    for turn, partition, batch in product(range(4), range(96), range(5)):
        delays.append(delay.advance({partition: START + (5 * turn + batch) * 96 / load}))
        delay.seconds_worked += 1
    assert (max(delays) > 30) == late


@pytest.mark.parametrize("catches_up", [False, True], ids=["quiet", "caught up"])
def test_a_raid_on_one_partition_is_late_however_long_that_once_waited(catches_up):
    delay = shedding.OverloadDelay()
    delay.advance({0: START})
    for second in range(1000):
        assert delay.advance({1: START + second}) == 0
        delay.seconds_worked += 1
    for stamp in range(START + 100, START + 1000, 100) if catches_up else ():
        assert delay.advance({0: stamp}) == 0
    for second in range(60):
        assert delay.advance({0: START + 1000}) == second
        delay.seconds_worked += 1


def test_a_raid_adds_little_to_the_delay_of_an_outage(run):
    whole, shed = run(RAID, outage=100)
    assert max(whole + shed) < 160


def test_off_and_a_model_of_one_stage_shed_nothing(run):
    assert not run(RAID, **{VARIABLE: "off"})[True]
    assert not run(RAID, first_stage=None)[True]


def test_the_setting_reads_back_and_names_its_fault():
    for value in ("auto", "off", "90s"):
        assert as_variables(settings_from({VARIABLE: value}))[VARIABLE] == value
    with pytest.raises(UserError, match=f"^{VARIABLE}: needs a number and a unit"):
        settings_from({VARIABLE: "30"})
