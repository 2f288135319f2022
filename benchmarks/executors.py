"""The executors on plain recordings with no tags, against the best fixed horizon and the nearest frame."""

import typer
from common import HORIZONS, PLANTS, print_table, rate, slalom
from slalom_paths import share_above

import surefoot
from surefoot.base.statistics import difference

HARD = {"gust": 0.08, "gain": 0.85, "lag": 0.05, "delay": 1}


def main(courses: int = 5000, swept: int = 1000, bandwidth: float | None = None, seed: int = 0):
    """The best fixed horizon is found on `swept` other courses, and then plays the same ones as the rest."""
    data = surefoot.record(slalom(), 80, seed=seed)
    agent, nearest = surefoot.fit(data, bandwidth=bandwidth), surefoot.fit(data, plan="nearest", horizon=1)

    def play(player, env, **how):
        return surefoot.rollout(player, env, courses, keep_candidates=False, seed=seed, **how)

    default, first_post = play(agent, slalom()), slalom().unwrapped.teacher.posts[0]
    print(f"commit at the default horizon of {default.horizon}: {rate(default)} % on the default plant.")
    shares = (share_above(episodes, first_post) for episodes in (default.played, data))
    print("Above the first post: {:.1%} of its courses, and {:.1%} of the recordings.".format(*shares))

    rows = []
    for plant in [*({"gust": gust, "gain": gain} for gust, gain in PLANTS), HARD]:
        env = slalom(**plant)
        horizon = surefoot.sweep(agent, env, swept, HORIZONS, seed=seed + 1).best.horizon
        fixed = play(agent, env, horizon=horizon)
        track, adaptive, coherent = (
            play(agent, env, executor=name) for name in ("track", "adaptive", "coherent")
        )
        low, high = difference(adaptive.succeeded, fixed.succeeded, paired=True)
        points = 100 * (adaptive.success_rate - fixed.success_rate)
        lead = f"{points:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"
        name = ", ".join(f"{key} {value}" for key, value in plant.items())
        others = rate(coherent), rate(play(nearest, env))
        rows.append((name, f"{rate(fixed)} at {horizon}", rate(track, 2), rate(adaptive), lead, *others))
    headings = (
        "Plant",
        "Best fixed horizon",
        "track",
        "adaptive",
        "adaptive less fixed",
        "coherent",
        "Nearest frame",
    )
    print_table(f"Success % of {courses} courses (95 % interval)", headings, rows)


if __name__ == "__main__":
    typer.run(main)
