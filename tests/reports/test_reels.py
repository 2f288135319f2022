import io
from dataclasses import replace

import av
import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageSequence

import surefoot
from surefoot.episodes.origins import Origin
from surefoot.reports.reels import assorted, reels_of
from surefoot.tasks.drawings import drawing_of
from surefoot.tasks.slalom import arm


def test_a_reel_has_the_candidates_that_the_rollout_did_not_keep(choosing, gusty):
    whole, bare = (
        surefoot.rollout(choosing, gusty, 3, keep_candidates=kept).played for kept in (True, False)
    )
    reel, taken = reels_of([bare[2]], bare.schema, choosing)[0], whole[2].decisions
    assert list(reel.decisions) == taken.steps.tolist()
    for decision, played in zip(reel.decisions.values(), taken.played, strict=True):
        best = decision.candidates[0]
        assert (decision.count, best.label, best.played, best.chance) == (6, f"Chunk {played + 1}", True, 1)
        assert best.odds == max(candidate.odds for candidate in decision.candidates)


def test_candidates_are_never_made_up_by_another_agent(choosing, played):
    claimed = replace(played[0], policy=choosing.identity)
    for episode in (played[0], claimed):
        assert {d.count for d in reels_of([episode], played.schema, choosing)[0].decisions.values()} == {1}


def test_a_chunk_is_drawn_where_it_leads(agent):
    episode = surefoot.rollout(
        agent, surefoot.Environment("surefoot/Slalom-v0", {"gust": 0}), 1, horizon=8
    ).played[0]
    lead = drawing_of(episode).leads(8, episode.decisions.candidates[1])[0]
    assert lead == pytest.approx(arm.cup(episode.observations[8:17]) * [1, -1], abs=1e-5)


def test_pushts_block_is_drawn_where_the_simulator_has_it():
    origin = Origin(env="gym_pusht:gym_pusht/PushT-v0")
    with gym.make(origin.env) as env:
        state = env.reset(seed=4)[0]
        corners = env.unwrapped.get_keypoints(env.unwrapped.block.shapes)
    block = drawing_of(surefoot.Episode("a", state[None], np.zeros((1, 2)), origin=origin)).scene(0)[0]
    assert np.linalg.norm(block.points[:, None] - corners, axis=2).min(axis=0).max() < 1e-3


def test_the_played_move_points_to_the_next_cell(games):
    snake, maze = (next(e for e in games if e.case.task == task) for task in ("snake", "maze"))
    for episode in (snake, maze):
        reel, followed = reels_of([episode], games.schema)[0], 0
        for frame, after in zip(reel.frames, reel.frames[1:], strict=False):
            here, there = reel.decisions[frame.step].shapes[-1].points
            assert tuple(here) == tuple(frame.shapes[-1].points[0])
            followed += tuple(there) == tuple(after.shapes[-1].points[0])
        bumps = sum(len(mark.points) == 1 for frame in reel.frames for mark in frame.marks)
        walks_back = sum(np.diff(episode.views.steps_left) < -1)
        assert len(episode) - 1 - bumps - walks_back <= followed <= len(episode) - 1 - bumps
        assert followed


def test_doom_shows_its_frames_and_its_moves_chances(games):
    episode = next(episode for episode in games if episode.case.task == "shooting")
    reel = reels_of([episode], games.schema)[0]
    assert {Image.open(io.BytesIO(frame.picture)).size for frame in reel.frames} == {(320, 240)}
    assert len({frame.picture for frame in reel.frames}) > 1
    candidates = reel.decisions[0].candidates
    assert [c.chance for c in candidates] == pytest.approx(episode.decisions.probabilities[0])
    assert [c.label for c in candidates if c.played] == [episode.views.moves[0, int(episode.actions[0, 0])]]


def test_a_users_environment_shows_its_own_pictures(painted):
    episodes = painted()
    frames = reels_of([episodes[0]], episodes.schema)[0].frames
    assert [np.mean(Image.open(io.BytesIO(f.picture))) for f in frames] == pytest.approx(
        range(0, 200, 20), abs=2
    )


@pytest.mark.parametrize("reason", ["hardware", "restless"])
def test_hardware_and_what_does_not_repeat_itself_show_traces_and_are_sent_nothing(painted, reason):
    episodes = painted(**{reason: True})
    reel = reels_of([episodes[0]], episodes.schema)[0]
    assert (reel.frames[0].picture, painted.sent()) == (None, 0)
    assert f"{episodes.schema.observation_names[0]}: 0 to 9" in [shape.text for shape in reel.backdrop]


def test_an_episode_that_broke_off_is_shown_and_not_played_again(painted, games, tmp_path):
    broken = {"outcome": surefoot.Outcome.ABORT, "fault": "It hung.", "views": None, "decisions": None}
    for episodes in (painted(), games):
        page = surefoot.report(
            episodes.holding(replace(e, **broken) for e in episodes), tmp_path / "a.html", overwrite=True
        )
        assert "The first: It hung." in page.read_text(encoding="utf-8")
    assert painted.sent() == 0


def test_data_cannot_have_a_module_imported(played, tmp_path, monkeypatch):
    (tmp_path / "named_by_data.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    assert reels_of([replace(played[0], origin=Origin(env="named_by_data:Own-v0"))], played.schema)[0].elastic
    assert not (tmp_path / "ran").exists()


def test_thinning_keeps_the_ends_and_the_whole_trail(played):
    reel = reels_of([played[0]], played.schema)[0]
    thin = reel.thinned().thinned()
    assert (thin.frames[0].step, thin.frames[-1].step) == (0, len(played[0]) - 1)
    assert sum(len(frame.marks) for frame in thin.frames) == len(played[0]) - 1 > 3 * (len(thin.frames) - 2)


def test_successes_and_failures_take_turns(played):
    assert [episode.outcome.failed for episode in assorted(played, 4)] == [False, True, False, True]


def test_a_video_runs_at_the_tasks_pace(painted, tmp_path):
    episodes = painted()
    episodes = replace(episodes, schema=episodes.schema.but(fps=10))
    with Image.open(surefoot.video(episodes, tmp_path / "a.gif")) as gif:
        shown = [
            (frame.info["duration"], frame.convert("L").getpixel((360, 200)))
            for frame in ImageSequence.Iterator(gif)
        ]
    assert [duration for duration, _ in shown] == [100] * 9 + [1200]
    assert [shade for _, shade in shown] == pytest.approx(range(0, 200, 20), abs=8)
    with av.open(surefoot.video(episodes, tmp_path / "a.mp4")) as container:
        shades = {
            round(f.time, 2): f.to_ndarray(format="rgb24")[200, 360, 1] for f in container.decode(video=0)
        }
    assert [shades[step / 10] for step in range(10)] == pytest.approx(range(0, 200, 20), abs=8)
    assert max(shades) == pytest.approx(2.1, abs=0.05)
