"""Write this release's folder of saved/. Run it in tests/: ``python -m persistence.release``."""

import contextlib
import json
import sys

import joblib
from persistence import examples, variants

import objadapt as oa


def write(folder):
    """Write every file into a new folder. One that exists is a record, and is refused."""
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        sys.exit(f"{folder} exists, and a release's files are never written again")
    answers = {}
    for name, build in examples.EXAMPLES.items():
        oa.save(obj := build(), folder / f"{name}.oa")
        answers[name] = examples.answers(name, obj).tolist()
    write_answers(folder, answers)
    write_variants(folder / "variants")


def write_variants(folder):
    folder.mkdir()
    answers = {}
    for name, build in variants.PICKLED.items():
        joblib.dump(obj := build(), folder / f"{name}.joblib")
        if name in variants.VARIANTS:
            with contextlib.suppress(TypeError):  # it holds code, which only a pickle can
                oa.save(obj, folder / f"{name}.oa")
        answers[name] = variants.answers(name, obj)
    write_answers(folder, answers)


def write_answers(folder, answers):
    lines = [f' "{name}": {json.dumps(values)}' for name, values in answers.items()]
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write(examples.SAVED / oa.__version__)
