"""The raters' page, from a key to the next two pictures on the screen."""

import io

import numpy as np
import pytest
from matplotlib.image import imsave
from page.studio import Studio, chromium, confirmed, on_show
from stopwatch import CLOCK, counting_only

pytestmark = pytest.mark.benchmark(timer=CLOCK)

# Keeps the time from the key's event to the frame after the one that paints the next duel.
WATCH = """() => {
  let pressed;
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  new MutationObserver(() =>
    requestAnimationFrame(() => setTimeout(() => window.done?.(performance.now() - pressed))),
  ).observe(document, { subtree: true, attributeFilter: ["data-key"] });
}"""


@pytest.mark.parametrize(("n_open", "source"), [(40, "open duels"), (0, "duels chosen on demand")])
@pytest.mark.parametrize("pause", [500, 0])
def test_key_to_pictures(race, tmp_path, n_open, source, pause):
    studio, rng, png = Studio(tmp_path), np.random.default_rng(0), io.BytesIO()
    imsave(png, rng.random((512, 512, 3)))
    for _ in range(100):
        studio.train(1, lambda arm: {"sample.png": png.getvalue()})
        duel = studio.tuner.ask()
        studio.tuner.tell(duel, "ab"[int(duel.a.params["tv"] < duel.b.params["tv"])])
    for _ in range(200):
        duel = studio.tuner.ask(pair=rng.choice(101, 2, replace=False))
        studio.tuner.tell(duel, "ab"[int(duel.a.params["tv"] < duel.b.params["tv"])])
    studio.train(n_open, lambda arm: {"sample.png": png.getvalue()})

    with studio.process() as (_, url), chromium() as browser:
        tab = browser.new_page()
        tab.add_init_script(f"({WATCH})()")
        tab.goto(url)
        on_show(tab)

        def answer():
            tab.wait_for_timeout(pause)
            tab.evaluate("void (window.waited = new Promise((resolve) => (window.done = resolve)))")
            tab.keyboard.press("ArrowLeft")
            return tab.evaluate("waited") / 1000

        pace = f"after a look of {pause / 1000} s" if pause else "with no look at all"
        job = f"From a key to the next two 512 × 512 pictures, at 300 answers: {source}, {pace}"
        race(job, "objadapt", counting_only(answer), rounds=31)
        confirmed(tab, 31)
