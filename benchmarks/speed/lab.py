"""The lab, in real Chromium: from moving a slider to the frame that shows its result."""

import shutil
from functools import partial
from itertools import cycle

from . import Done, Row

_FLAGS = "background-networking", "component-update", "gpu", "quic", "sync"
_GUSTS = 0.04, 0.06, 0.03, 0.07, 0.02, 0.08  # none has been played before
_MOVE = """async ([gust, states]) => {
  const [results, slider] = [document.querySelector("#results"), document.forms[0].gust];
  const started = performance.now();
  slider.value = gust;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  await new Promise((reached) => {
    const check = () => states.includes(results.dataset.state) && reached();
    new MutationObserver(check).observe(results, { attributes: true });
  });
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  return (performance.now() - started) / 1000;
}"""


def moving(states, setting):
    from playwright.sync_api import sync_playwright

    import surefoot

    with surefoot.lab(0) as lab, sync_playwright() as playwright:
        flags = [f"--disable-{flag}" for flag in _FLAGS]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        page.set_default_timeout(300_000)
        page.goto(lab.address)
        page.select_option("select", setting[0])
        page.fill("[name=horizon]", str(setting[1]))
        gusts = cycle(_GUSTS)

        def move():
            page.wait_for_selector("#results[data-state=done]")
            return Done(seconds=page.evaluate(_MOVE, [next(gusts), states]))

        yield move


ROWS = [
    Row(
        "lab",
        "The lab: 200 courses shown after a slider moves (target 0.2 s)",
        partial(moving, ["sweeping", "done"]),
        {"Mean plan, H = 12": ("mean", 12), "Mean plan, H = 1": ("mean", 1)},
        repeats=3,
    ),
    Row(
        "lab-curve",
        "The lab: the whole curve of 13 horizons shown (target 1 s)",
        partial(moving, ["done"]),
        {"Mean plan": ("mean", 12), "Tracked": ("tracked", 12)},
        repeats=3,
        warm_up=False,
        threads=2,
    ),
]
