"""Fuzz one reader with atheris: ``run.py arff|csv|libsvm|xml|load [libFuzzer options]``.

fuzz/run.sh builds the extensions with sanitizers and coverage, and then calls this.
"""

import gzip
import sys
from pathlib import Path

import atheris

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))

with atheris.instrument_imports(include=["objadapt"], enable_loader_override=False):
    from fuzzing import targets

    SAVED = targets.saved_files() if sys.argv[1:2] == ["load"] else []
    for saved in SAVED:  # imports each class now, so that it is instrumented and is no timeout
        targets.load(saved)

SUFFIXES = {"arff": ".arff", "csv": ".csv", "libsvm": ".svm", "xml": ".xml"}


def fuzz_load(data):
    """The first byte says how deep the rest goes: a whole file, a header, or edits to a model."""
    if len(data) < 2:
        return
    mode, saved, rest = data[0] % 4, SAVED[data[1] % len(SAVED)], data[2:]
    if mode == 0:
        targets.load(rest)
    elif mode == 1:
        targets.load(targets.seal(rest, targets.unseal(saved)[1]))
    else:
        targets.load(targets.edited(saved, rest))


def seeds(name):
    if name == "load":
        for i, saved in enumerate(SAVED):
            yield bytes([0, i]) + saved[:200]
            yield bytes([1, i]) + targets.unseal(saved)[0]
            yield bytes([2, i]) + bytes([3, i, 0, 1, 0])
        return
    for path in sorted((ROOT / "tests" / "datasets").glob(f"*/*{SUFFIXES[name]}")):
        yield path.read_bytes()
    yield gzip.compress(path.read_bytes())
    yield path.read_bytes().decode("latin-1").encode("utf-16")


def main():
    name, *options = sys.argv[1:] or [""]
    if name not in (*SUFFIXES, "load"):
        sys.exit(__doc__)
    corpus = ROOT / "build" / "fuzz" / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for i, seed in enumerate(seeds(name)):
        (corpus / f"seed{i}").write_bytes(seed)

    def fuzz_reader(data):
        targets.read(f"fuzzed{SUFFIXES[name]}", data)

    if name != "load":
        fuzz_reader(next(seeds(name)))  # its lazy imports would count as a timeout
    defaults = ["-timeout=10", "-rss_limit_mb=3072", f"-artifact_prefix={corpus}-"]
    if name != "load":
        defaults += ["-max_len=4096", f"-dict={ROOT / 'fuzz' / 'words.dict'}"]
    inputs = [] if any(not option.startswith("-") for option in options) else [str(corpus)]
    atheris.Setup(
        [sys.argv[0], *defaults, *options, *inputs], fuzz_load if name == "load" else fuzz_reader
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
