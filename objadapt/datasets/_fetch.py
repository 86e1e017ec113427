"""Download the six data sets of Ding and Zhou's paper from the Mulan project."""

import hashlib
import os
from pathlib import Path

from objadapt._utils.atomic import replacing
from objadapt._utils.progress import progress_bar
from objadapt._utils.validation import check_choice
from objadapt.datasets.loading import Dataset, load

_BASE_URL = (
    "https://raw.githubusercontent.com/tsoumakas/mulan/"
    "43f6389095ad71984264db4387a8074b22bc7d4a/data/multi-label"
)
_REMOTE_NAMES = {"corel5k.arff": "Corel5k-sparse.arff", "corel5k.xml": "Corel5k.xml"}
_SHA256 = {
    "emotions.arff": "6f2f790047073d1293ac0872c0d55f2dc98b6177802fc96c6b66b309dfee1e4b",
    "emotions.xml": "dbce8e6ccbbb2fcbfd9e9edbb230d7ed12692c6e13f59fdbc0161fa9b6cf2dc0",
    "cal500.arff": "cfe6097ba5fd6e8584e54911ab9783dcab34e898446b7c9370c71d477eae56d3",
    "cal500.xml": "877e128531268d7661faa3e44f7bb43cbcda829c0895e49879168775b192728c",
    "enron.arff": "d0889ef0576d4e7b5ec0df3b3e4760e476ac11a6e7d7ddeee4c4a34470dedf97",
    "enron.xml": "ed40c92d7f613eed51714912cab10dddc4ce456262137d8fef230d44c7f4457b",
    "corel5k.arff": "12c06161d2367f919f6da912089a6c9180c115cfcefa37afacfdeb903930eb7e",
    "corel5k.xml": "54ef6a6ccb7ca9b77524052b34b306d5d501661a5609b9d1cc7085b2b597679d",
    "medical.arff": "ad0630a9a409ed0023c3bb56a0be7610b635c1ca185c6035e3b198b01167aac4",
    "medical.xml": "51fa9d5c09e48caff3f0a0c75db1c9aa85944f8e35451f3ad8bd56fc422286ce",
    "bibtex.arff": "a282a6d1fb3cdaf39bde3f81cd4e6079850a7a538a6bc44f8b4ed95dfe1e5014",
    "bibtex.xml": "08fe20013c1e75dcf1888c185f5187c95e76495b8518ce289b4d3afce38d1232",
}
_MAX_BYTES = 16 << 20  # the largest file has 3.5 MB
_TIMEOUT_SECONDS = 30


def fetch(
    name: str, *, cache_dir: str | os.PathLike[str] | None = None, verbose: bool = False
) -> Dataset:
    """Load one of the paper's six multi-label sets, downloading it the first time.

    The files come from one commit of the Mulan project, and are checked by SHA-256 on every call.

    Parameters
    ----------
    name : {"emotions", "cal500", "enron", "corel5k", "medical", "bibtex"}
        The data set, in any letter case.
    cache_dir : str or path-like, optional
        Where ``NAME.arff`` and ``NAME.xml`` are kept. By default that is ``$OBJADAPT_CACHE``, or
        else ``objadapt`` in ``$XDG_CACHE_HOME`` or ``~/.cache``.
    verbose : bool, default False
        Show a progress bar while downloading.

    Returns
    -------
    Dataset
        The same as `load` gives for those files.

    Raises
    ------
    OSError
        If a download fails or has the wrong checksum. The message says where to put a copy.
    """
    name = name.lower() if isinstance(name, str) else name
    check_choice("name", name, dict.fromkeys(Path(file).stem for file in _SHA256))
    folder = _default_folder() if cache_dir is None else Path(cache_dir).expanduser()
    paths = [folder / f"{name}.{suffix}" for suffix in ("arff", "xml")]
    for path in paths:
        if not (path.is_file() and _is_intact(path.name, path.read_bytes())):
            _download(path, verbose)
    return load(*paths)


def _default_folder() -> Path:
    if folder := os.environ.get("OBJADAPT_CACHE"):
        return Path(folder).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "objadapt"


def _is_intact(name: str, data: bytes | bytearray) -> bool:
    return hashlib.sha256(data).hexdigest() == _SHA256[name]


def _download(path: Path, verbose: bool) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    url = f"{_BASE_URL}/{path.stem}/{_REMOTE_NAMES.get(path.name, path.name)}"
    cure = f"try again, or get the file another way and save it as {path}"
    data = bytearray()
    try:
        with (
            urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
            progress_bar(response.length, path.name, verbose, unit="B") as bar,
        ):
            while len(data) <= _MAX_BYTES and (chunk := response.read(1 << 16)):
                data += chunk
                bar.update(len(chunk))
    except (OSError, HTTPException) as error:
        reason = getattr(error, "reason", error)
        raise OSError(
            f"could not download {url} ({reason}). Are you offline? Then {cure}"
        ) from None
    if not _is_intact(path.name, data):
        raise OSError(f"{url} arrived with the wrong SHA-256, and was not kept; {cure}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(data)
