"""`fetch`, against a server that the test starts on loopback."""

import hashlib
import http.server
import shutil
import threading

import pytest

from objadapt import datasets
from objadapt.datasets import _fetch

FILES = {
    "corel5k.arff": b"@relation r\n@attribute x numeric\n@attribute y {0,1}\n@data\n2,1\n",
    "corel5k.xml": b'<labels><label name="y"/></labels>',
}
REAL_SUMS = dict(_fetch._SHA256)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path)
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.files = {
            "/corel5k/Corel5k-sparse.arff": FILES["corel5k.arff"],
            "/corel5k/Corel5k.xml": FILES["corel5k.xml"],
        }
        monkeypatch.setattr(_fetch, "_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("OBJADAPT_CACHE", str(tmp_path / "cache"))
        for name, content in FILES.items():
            monkeypatch.setitem(_fetch._SHA256, name, hashlib.sha256(content).hexdigest())
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_downloads_once_and_again_if_damaged(server, tmp_path):
    for _ in range(2):
        assert datasets.fetch("Corel5k", verbose=True).X.tolist() == [[2]]
    assert server.requests == list(server.files)
    (tmp_path / "cache" / "corel5k.arff").write_bytes(FILES["corel5k.arff"].replace(b"2", b"3"))
    assert datasets.fetch("corel5k").X.tolist() == [[2]]
    assert len(server.requests) == 3
    assert sorted(path.name for path in (tmp_path / "cache").iterdir()) == list(FILES)


@pytest.mark.parametrize(
    ("body", "cause"), [(b"@relation r\n", "wrong SHA-256"), (None, "Not Found")]
)
def test_a_bad_download_is_not_kept(server, tmp_path, body, cause):
    server.files["/corel5k/Corel5k-sparse.arff"] = body
    with pytest.raises(OSError, match=cause):
        datasets.fetch("corel5k", cache_dir=tmp_path)
    assert not list(tmp_path.iterdir())


def test_without_a_connection_it_says_where_to_put_the_file(monkeypatch):
    monkeypatch.setattr(Handler, "do_GET", lambda handler: None)  # hangs up without a word
    with pytest.raises(OSError, match=r"offline\? .* save it as .*corel5k\.arff"):
        datasets.fetch("corel5k")


def test_unknown_name():
    with pytest.raises(ValueError, match="name must be one of 'emotions'"):
        datasets.fetch("../emotions")


def test_the_checksums_are_those_of_the_real_files(data_dir, server, tmp_path):
    for name, digest in REAL_SUMS.items():
        assert hashlib.sha256((data_dir / "multilabel" / name).read_bytes()).hexdigest() == digest
    for path in data_dir.glob("multilabel/emotions.*"):
        shutil.copy(path, tmp_path)
    assert datasets.fetch("emotions", cache_dir=tmp_path).Y.shape == (593, 6)
    assert not server.requests
