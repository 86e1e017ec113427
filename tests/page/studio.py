"""Studies with files to judge, a server in a process of its own, and a browser."""

import json
import os
import subprocess
import sys
import wave
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import objadapt as oa

CHROMIUM = "/usr/bin/chromium"
BOX = oa.Box({"style": (0.01, 100), "tv": (0, 1)}, log=["style"])
WIDTH = 100  # plus the arm's id, so that a test can tell which run the browser shows


def put(path, data):
    """Write a file that looks finished: the page waits for one that has only just changed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.parent.parent / f"draft-{path.parent.name}"
    draft.write_bytes(data)
    os.utime(draft, (1e9, 1e9))
    draft.replace(path)


def picture(arm):
    size = f'width="{WIDTH + arm}" height="80"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}><rect {size}/></svg>'.encode()


def sound(path, seconds=4):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes((3000 * np.sin(np.arange(8000 * seconds) / 3)).astype("<i2").tobytes())
    return path.read_bytes()


class Studio:
    """A study in `folder`, whose runs are in runs/ID/."""

    def __init__(self, folder, domain=BOX, **options):
        self.folder, self.pattern = Path(folder), Path(folder) / "runs" / "{id}" / "*"
        self.tuner = oa.Tuner(domain, path=self.folder / "study.db", random_state=0, **options)

    def put(self, arm, name, data):
        put(self.folder / "runs" / str(arm) / name, data)

    def train(self, n_duels, files=lambda arm: {"sample.svg": picture(arm)}):
        for _ in range(n_duels):
            duel = self.tuner.ask(new=True)
            for arm in (duel.a.id, duel.b.id):
                if not (self.folder / "runs" / str(arm)).exists():
                    for name, data in files(arm).items():
                        self.put(arm, name, data)
        return self

    def serve(self, **options):
        return oa.serve(self.tuner.path, self.pattern, **options)

    @contextmanager
    def process(self):
        """Run the command, and yield its process and the raters' address."""
        command = [sys.executable, "-m", "objadapt", "study", "serve", str(self.tuner.path)]
        command += ["--show", str(self.pattern), "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            try:
                yield server, json.loads(server.stdout.readline())["url"]
            finally:
                server.kill()

    def winners(self):
        """Return (winner, loser) of each answer that names one."""
        rows = [row for row in self.tuner.history if row["answer"] in ("a", "b")]
        return [(r["a"], r["b"]) if r["answer"] == "a" else (r["b"], r["a"]) for r in rows]


@contextmanager
def chromium():
    api = pytest.importorskip("playwright.sync_api", reason="the browser tests need Playwright")
    if not os.path.exists(CHROMIUM):
        pytest.skip(f"there is no browser at {CHROMIUM}; install Debian's chromium")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        try:
            yield browser
        finally:
            browser.close()


def until(tab, expression):
    """Return the value of a JavaScript expression as soon as it is true."""
    for _ in range(3000):  # the page's own policy forbids what `wait_for_function` needs
        if value := tab.evaluate(expression):
            return value
        tab.wait_for_timeout(10)
    pytest.fail(f"never true: {expression}")


def on_show(tab):
    """Wait for a duel, and return its key and the ids of the arms on the left and the right."""
    key, widths = until(
        tab,
        """(widths = [...stage.querySelectorAll("img")].map((image) => image.naturalWidth)) &&
        widths[0] && widths[1] && [stage.dataset.key, widths]""",
    )
    return key, widths[0] - WIDTH, widths[1] - WIDTH


def confirmed(tab, count):
    """Wait until the page says that it has stored so many of this rater's answers."""
    tab.wait_for_selector(f"#progress:text-matches('^{count} answers? by you')")
