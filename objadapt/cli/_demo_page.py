"""``objadapt demo --serve``: a picture is denoised, and people judge the results by eye."""

import os
import tempfile
import threading
from argparse import Namespace
from pathlib import Path

import numpy as np
from scipy.fft import dctn, idctn

from objadapt._utils.validation import FloatArray
from objadapt.adaptation.study import Tuner
from objadapt.cli._output import keep_serving
from objadapt.domains import Box
from objadapt.page import serve

_HEIGHT, _WIDTH, _NOISE = 360, 480, 0.16
_OPEN_DUELS, _PAUSE = 3, 0.2  # how far the trainer keeps ahead, and the seconds between its looks
_WEIGHTS = Box({"smooth_light": (0.02, 100), "smooth_colour": (0.02, 3000)}, log=True)


def run(args: Namespace) -> None:
    """Serve a new study, and train what it asks for until Ctrl-C."""
    with tempfile.TemporaryDirectory(prefix="objadapt-") as name:
        folder, stop = Path(name), threading.Event()
        start = {"smooth_light": 0.05, "smooth_colour": 0.05}
        tuner = Tuner(_WEIGHTS, start=start, path=folder / "denoising.db", random_state=args.seed)
        picture = noisy_picture(np.random.default_rng(args.seed))
        _train_ahead(tuner, picture, folder)

        def keep_training() -> None:
            while not stop.wait(_PAUSE):
                _train_ahead(tuner, picture, folder)

        page = serve(tuner, folder / "{id}.png", host=args.host, port=args.port)
        trainer = threading.Thread(target=keep_training)
        trainer.start()
        try:
            keep_serving(page, args.json)
        finally:
            stop.set()
            trainer.join()


def noisy_picture(rng: np.random.Generator) -> FloatArray:
    """Return a sunset over hills and rippled water, in RGB, as a poor camera would take it."""
    y, x = (np.indices((_HEIGHT, _WIDTH)) / _HEIGHT)[..., None]
    picture = [0.25, 0.4, 0.75] + np.minimum(y / 0.6, 1) * np.array([0.7, 0.3, -0.3])
    picture = np.where(np.hypot(x - 0.9, y - 0.3) < 0.1, [1, 0.93, 0.7], picture)
    for level, pace, colour in ((0.44, 7, [0.45, 0.3, 0.5]), (0.55, 11, [0.12, 0.3, 0.25])):
        ridge = level + 0.06 * np.sin(pace * x + pace) + 0.012 * np.sin(5.3 * pace * x)
        picture = np.where(y > ridge, colour, picture)
    ripples = np.sin(60 / (y + 0.1) + 2 * np.sin(22 * x)) > 0.4
    glow = np.exp(-(((x - 0.9) / 0.22) ** 2)) * np.array([0.7, 0.45, 0]) + 0.1
    picture = np.where(y > 0.68, [0.12, 0.3, 0.5] + ripples * glow, picture)
    sail = (y < 0.8) & (x > 0.3) & (x - 0.3 < 0.55 * (y - 0.55))
    hull = (y > 0.81) & (y < 0.85) & (abs(x - 0.35) < 0.93 - y)
    picture = np.where(sail, 0.95, np.where(hull, [0.75, 0.15, 0.12], picture))
    return picture + _NOISE * rng.standard_normal(picture.shape)


def denoised(picture: FloatArray, smooth_light: float, smooth_colour: float) -> FloatArray:
    """Minimise |x − picture|² + smooth_light·|∇ light|² + smooth_colour·|∇ colour|², exactly."""
    # The cosine transform makes ∇ diagonal. Across the channels, its first term is the light.
    down, across = (2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in picture.shape[:2])
    roughness = (down[:, None] + across)[..., None] * [smooth_light, smooth_colour, smooth_colour]
    return idctn(dctn(picture, norm="ortho") / (1 + roughness), norm="ortho").clip(0, 1)


def _train_ahead(tuner: Tuner, picture: FloatArray, folder: Path) -> None:
    try:
        from matplotlib.image import imsave
    except ImportError:
        raise ImportError("--serve needs an extra; run `pip install 'objadapt[serve]'`") from None
    while len(tuner.open_duels) < _OPEN_DUELS:
        duel = tuner.ask(new=True)
        for arm in (duel.a, duel.b):
            if not (file := folder / f"{arm.id}.png").exists():
                imsave(folder / "draft.png", denoised(picture, **arm.params))
                os.replace(folder / "draft.png", file)
