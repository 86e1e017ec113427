"""Free text as TF-IDF weights of its words and pairs of words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # in Thai, Japanese and Chinese, characters
_TOKEN = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[!?$€£]"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,3}}|[^\s{_UNSPACED}]+")
_FEWEST_TERMS, _TERMS_A_TEXT, _MOST_TERMS = 3000, 2, 30_000  # more would only take time
_MOST_CHARACTERS = 10_000_000  # that the vocabulary is learned from, which bounds its memory
# The training texts are transformed next, and splitting them into words is most of that work.
_COUNTED: WeakKeyDictionary["Terms", tuple[Any, Any]] = WeakKeyDictionary()


def mean_words(texts: Sequence[str]) -> float:
    """Return about how many words a cell has."""
    return float(np.mean([len(_WORD.findall(t)) for t in texts[:: len(texts) // 1000 + 1]] or [0]))


def _counter(**options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(token_pattern=_TOKEN, ngram_range=(1, 2), dtype=np.float64, **options)


@storable("TextTerms")
@dataclass(eq=False, repr=False)
class Terms:
    """A column for each frequent term: (1 + log count) · idf, in rows of length 1."""

    kind: ClassVar[str] = "text"
    labels: list[str]
    idf: FloatArray

    @classmethod
    def learn(cls, texts: Sequence[str], counts: Sequence[int]) -> Self:
        """Keep the terms that most rows have, of cells that each come `counts` times."""
        step, counter = sum(map(len, texts)) // _MOST_CHARACTERS + 1, _counter()
        try:
            matrix = counter.fit_transform(texts[::step])
        except ValueError:  # there is no word at all
            return cls([], np.empty(0))
        rows = np.asarray(counts[::step]) @ matrix.sign()
        most = min(_MOST_TERMS, _FEWEST_TERMS + _TERMS_A_TEXT * len(texts), (rows > 1).sum())
        kept = np.sort(np.argsort(-rows, kind="stable")[:most])
        idf = 1 + np.log((1 + sum(counts[::step])) / (1 + rows[kept]))
        self = cls(counter.get_feature_names_out()[kept].tolist(), idf)
        if step == 1:
            _COUNTED[self] = texts, matrix[:, kept].sorted_indices()
        return self

    def transform(self, texts: Sequence[str]) -> Any:
        """Return a sparse row for each cell."""
        from scipy.sparse import csr_array
        from sklearn.preprocessing import normalize

        known, matrix = _COUNTED.pop(self, (None, None))
        if known != texts:
            matrix = _counter(vocabulary=self.labels).transform(texts)
        matrix.data = (1 + np.log(matrix.data)) * self.idf[matrix.indices]
        return csr_array(normalize(matrix, copy=False))
