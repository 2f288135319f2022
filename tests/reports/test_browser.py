"""Every report, in real Chromium. `visit` fails at a console error or an outside request."""

from dataclasses import replace

import numpy as np
import pytest

import surefoot
from surefoot.critics.alarm import first_sounded
from surefoot.learning.scoring import with_alarm

pytestmark = pytest.mark.slow

EXPERIMENT = """
primary = ["td", "mc"]
seeds = [17, 29]
cases.file = "cases.jsonl"
play = { epsilon = 0.3, splits = ["test"] }
training = { steps = 6, eval_every = 6, batch_questions = 24 }
conditions.mc = { td_weight = 0 }
conditions.td = { td_weight = 1 }
"""


@pytest.fixture
def opened(visit, tmp_path):
    """Opens a result's report, and checks that each chart is drawn and that it fits a phone."""

    def page_of(result):
        page = visit(
            result
            if hasattr(result, "as_uri")
            else surefoot.report(result, tmp_path / "a.html", overwrite=True)
        )
        assert page.locator(".chart .cartesianlayer").count() == page.locator(".chart").count()
        page.set_viewport_size({"width": 360, "height": 700})
        page.wait_for_function("() => document.documentElement.scrollWidth <= 360")
        return page

    return page_of


def traces(page, chart):
    return page.locator(".chart > div").nth(chart).evaluate("chart => chart.data")


def test_advice(opened, recordings, wide_agent):
    advice = surefoot.advise(recordings, agent=wide_agent)
    page = opened(advice)
    assert page.inner_text("h1") == f"Play {advice.horizon} steps of each chunk."
    assert traces(page, 0)[0]["y"][: advice.upper] == list(advice.evidence.misses[: advice.upper])
    assert sorted(traces(page, 1)[1]["x"]) == sorted(fork.length for fork in advice.forks)


def test_sweep(opened, wide_agent, gusty):
    sweep = surefoot.sweep(wide_agent, gusty, 30, [12, 1], ["commit", "track"], workers=1)
    page, (long, short) = opened(sweep), sweep.rows[:2]
    assert f"{sweep.best.horizon} with {sweep.best.executor}" in page.inner_text("h1")
    success = traces(page, 0)[0]
    assert (success["x"], success["y"]) == ([1, 12], [100 * short.success_rate, 100 * long.success_rate])
    assert success["y"][0] + success["error_y"]["array"][0] == pytest.approx(100 * short.interval[1])
    assert traces(page, 1)[0]["y"][0] > 3 * traces(page, 1)[0]["y"][1]  # route changes
    assert traces(page, 2)[0]["y"] == [short.boundaries.jump, long.boundaries.jump]


def test_score_marks_each_alarm(opened, critic, played):
    critic = critic.but(experience=critic.settings.experience.but(skilled=True))  # a plain rate sounds none
    score = surefoot.score(with_alarm(critic, played.holding(played.items[120:]), 0.5), played)
    page, stated = opened(score), score.stated
    assert [trace["x"][0] for trace in traces(page, 1)[::2]] == [
        score.brier,
        score.time_brier,
        score.prior_brier,
    ]
    sounded = first_sounded(stated, stated.probabilities, stated.steps, stated.owners)
    failures = sounded[[episode.outcome.failed for episode in stated.episodes]][:20]
    assert traces(page, 3)[-1]["x"] == failures[np.isfinite(failures)].tolist() != []


def test_the_demo_and_its_improvement(opened, tmp_path, monkeypatch):
    kept = []

    def improve(agent, env, budget, **options):
        kept.append(surefoot.improve(agent, env, 60, **options | {"rounds": 2}))
        return kept[0]

    monkeypatch.setattr("surefoot.workflows.demo.improve", improve)
    monkeypatch.setattr("surefoot.workflows.demo._TESTS", 30)
    demo = surefoot.demo(tmp_path / "demo", device="cpu")
    page = opened(tmp_path / "demo/report.html")
    assert f"to {100 * demo.success_after:.1f}" in page.inner_text("h1")
    assert (page.locator(".scene").count(), page.locator(".player").count()) == (3, 1)

    page = opened(result := kept[0])
    assert result.verdict.startswith(page.inner_text("h1"))
    assert [trace["x"] for trace in traces(page, 0)[::2]] == [[100 * r.success_rate] for r in result.rounds]


def test_an_experiment_keeps_its_report_up_to_date(opened, shell, markup, tmp_path):
    cohort = [case for case in surefoot.cases(tasks=["maze", "snake"]) if case.size == "8x8"]
    surefoot.write_cases(cohort[::2], tmp_path / "cases.jsonl")
    (tmp_path / "declared.toml").write_text(EXPERIMENT)
    out, name = tmp_path / "out", markup.replace("=", "")
    assert shell.json("experiment", tmp_path / "declared.toml", "--out", out, "--workers", 1)["report"]
    summary = shell.json("summarize", out, "--baseline", f"{name}={out / 'teacher/episodes'}")
    page = opened(out / "report.html")
    assert summary["verdict"].startswith(page.inner_text("h1"))
    assert traces(page, 0)[0]["x"] == [100 * summary["primary"]["against_control"]["mean"]]
    assert page.locator("h2").all_inner_texts()[:4] == [
        "The declared comparison",
        "Arms side by side",
        "By game",
        "By map size",
    ]
    assert page.locator("th").last.inner_text() == name

    (out / "report.html").write_text("mine")
    assert "was not written" in shell.run("summarize", out).stderr
    assert (out / "report.html").read_text() == "mine"


def test_the_player_follows_its_scrubber(opened, choosing, gusty):
    result = surefoot.rollout(choosing, gusty, 1)
    page, episode = opened(result), result.played[0]
    picture = "canvas => canvas.toDataURL()"
    before = page.locator(".stage canvas").evaluate(picture)
    page.fill(".player input", "9")
    assert page.inner_text(".step") == f"Step 10 of {len(episode)}"
    assert page.locator(".candidates li").count() == 6
    assert page.inner_text(".played span") == f"Chunk {episode.decisions.played[1] + 1}"
    assert page.locator(".stage canvas").evaluate(picture) != before
    page.fill(".player input", str(len(episode) - 4))
    page.click(".play")
    page.wait_for_selector(f".step:has-text('ends in {episode.outcome}')")


def test_the_player_shows_each_game(opened, games):
    page = opened(games)
    for episode in games:
        page.click(f".reels button[title='{episode.name}']")
        assert page.text_content(".state") == episode.views.states[0]
        chances = episode.decisions.probabilities[0][episode.views.offered[0]]
        shown = [float(text[:-2]) for text in page.locator(".candidates .bar").all_inner_texts()]
        assert shown == pytest.approx(100 * chances, abs=0.51)
        assert page.locator(".stage img").is_visible() == (episode.case.task == "shooting")


def test_the_player_shows_pusht(opened):
    pusht = "gym_pusht:gym_pusht/PushT-v0"
    agent = surefoot.wrap(lambda state: np.tile(state[2:4], (16, 1)))
    page = opened(surefoot.rollout(agent, surefoot.Environment(pusht, deadline=10), 1))
    goal = "c => [...c.getContext('2d').getImageData(c.width * 0.4, c.height * 0.62, 1, 1).data]"
    red, green, *_ = page.locator(".stage canvas").evaluate(goal)
    assert green > red + 20


def test_markup_in_names_and_states_stays_text(opened, recordings, wide_agent, games, markup):
    named = replace(
        recordings.holding(replace(e, name=f"<b>{e.name}</b>") for e in recordings), source=markup
    )
    page = opened(surefoot.advise(named, agent=wide_agent))
    assert page.inner_text(".eyebrow span") == markup
    assert page.locator(".chart").nth(1).locator(".ytick").first.text_content().startswith("<b>")
    assert page.locator("#injected").count() == 0

    episode = games[0]
    texts = {
        name: np.full_like(getattr(episode.views, name), markup)
        for name in ("tasks", "states", "moves", "descriptions")
    }
    own = replace(
        episode,
        name=markup,
        views=replace(episode.views, **texts),
        origin=episode.case.but(env="own/Game-v0", task=markup),
    )
    page = opened(games.holding([own]))
    for part in (".reels button", ".state", ".candidates span", ".candidates small"):
        assert markup in page.locator(part).first.text_content()
    assert page.locator("#injected").count() == 0
