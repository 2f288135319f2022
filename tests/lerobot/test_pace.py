import numpy as np
import pytest

from surefoot.tasks.robot.pace import Pace


class Clock:
    def __init__(self, oversleep):
        self.now, self.oversleep = 0.0, oversleep

    def sleep(self, seconds):
        self.now += seconds + self.oversleep


def run(thinking, oversleep=0.0):
    """At 10 Hz: the pace, when each command was sent, and when each observation followed."""
    clock, sent, observed = Clock(oversleep), [], []
    pace = Pace(10, lambda: clock.now, clock.sleep)
    for seconds in thinking:
        clock.now += seconds
        with pace.step():
            sent.append(clock.now)
        observed.append(clock.now)
    return pace, sent, observed


def test_late_wakings_and_uneven_work_do_not_add_up():
    pace, _, observed = run(np.random.default_rng(0).uniform(0, 0.09, 1000), oversleep=0.003)
    np.testing.assert_allclose(observed, 0.1 * np.arange(1, 1001) + 0.003)
    assert pace.overruns == 0


def test_time_lost_in_an_overrun_is_reported_and_not_made_up():
    pace, sent, observed = run([0, 0.45, 0, 0])
    np.testing.assert_allclose(sent, [0, 0.55, 0.65, 0.75])
    np.testing.assert_allclose(observed, [0.1, 0.65, 0.75, 0.85])
    assert (pace.steps, pace.overruns, pace.longest) == (4, 1, pytest.approx(0.35))


def test_a_command_at_the_end_of_its_period_is_not_followed_at_once():
    pace, sent, observed = run([0.099, 0, 0])
    np.testing.assert_allclose(sent, [0.099, 0.149, 0.2])
    np.testing.assert_allclose(observed, [0.1, 0.2, 0.3])
    assert pace.overruns == 0
