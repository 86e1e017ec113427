"""The page's server, as any HTTP client meets it."""

import json
import os
import re
import socket
import stat
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from page.studio import BOX, Studio, picture

import objadapt as oa
from objadapt.cli import main


def fetch(url, body=None, **headers):
    """Return the status, the headers and the body. The path is sent exactly as it is given."""
    parts = urlsplit(url)
    data = body if isinstance(body, bytes | None) else json.dumps(body)
    with closing(HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request("GET" if data is None else "POST", parts.path, data, headers)
        reply = connection.getresponse()
        return reply.status, reply.headers, reply.read()


def do(page, action, session="s", **fields):
    status, _, body = fetch(f"{page.url}do/{action}", {"session": session, **fields})
    assert status == 200
    return json.loads(body)


def first_row(page, **fields):
    showing = do(page, "next", **fields)["showings"][0]
    return showing["key"], showing["rows"][0]


@pytest.fixture
def page(studio):
    with studio.train(3).serve() as page:
        yield page


def test_it_listens_on_loopback_and_frees_its_port(studio):
    with studio.train(1).serve() as page:
        address = urlsplit(page.url)
        assert address.hostname == "127.0.0.1"
        assert fetch(page.url.rstrip("/"))[0] == 307
        assert f'<iframe src="{page.url}"' in page._repr_html_()
        assert page.owner_url not in page._repr_html_() + repr(page)
    with pytest.raises(ConnectionError):
        fetch(page.url)


def test_nothing_is_served_or_stored_for_a_stranger(studio, page):
    key, [file, _] = first_row(page)
    root, token = page.url[:-1].rsplit("/", 1)
    answer = {"session": "s", "key": key, "choice": "left"}
    requests = [("", None), ("static/rate.js", None), (file["url"], None), ("do/answer", answer)]
    for path, body in requests:
        for wrong in ("", "x/", f"{token[:-1]}/", f"{token}0/", "%C3%A9/"):
            assert fetch(f"{root}/{wrong}{path}", body)[0] == 403
        for headers in (
            {"Origin": "http://example.org"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
            {"Host": "example.org"},
            {"Host": "example.org", "Origin": "http://example.org"},
        ):
            assert fetch(page.url + path, body, **headers)[0] == 403
    assert studio.tuner.history == []
    assert [fetch(page.url + path, body, Origin=root)[0] for path, body in requests] == [200] * 4
    assert len(studio.tuner.history) == 1


def test_only_the_patterns_files_are_served(studio, page):
    (secret := studio.folder / "secret.txt").write_text("secret")
    key, _ = first_row(page)
    paths = ["../../secret.txt", "..%2F..%2Fsecret.txt", str(secret), "sample.svg", "../_app.py"]
    paths += [str(secret).replace("/", "%2F"), "%2E%2E/_app.py", "../study.db-page"]
    for folder in (f"{page.url}files/{key}", f"{page.url}static", f"{page.owner_url}files/0"):
        assert [fetch(f"{folder}/{path}")[0] for path in paths] == [404] * len(paths)
    assert fetch(f"{page.owner_url}files/99/x")[0] == fetch(f"{page.url}files/x/x")[0] == 404


def test_a_raters_token_does_not_open_the_owners_view(page):
    do(page, "answer", key=first_row(page)[0], choice="left")
    owners = fetch(page.owner_url)[2].decode()
    assert "style = " in owners
    file = re.search(r'src="(files/[^"]+)"', owners)[1]
    assert (fetch(page.owner_url + file)[0], fetch(page.url + file)[0]) == (200, 404)
    owner_token = page.owner_url.split("/")[-2]
    assert owner_token.encode() not in fetch(page.url)[2]
    assert fetch(f"{page.url}../{owner_token[::-1]}/")[0] == 404


def test_a_rater_learns_no_weight_id_path_or_date(studio, page):
    reply = do(page, "next")
    assert len(reply["showings"]) == 2
    for showing in reply["showings"]:
        assert showing.keys() == {"key", "rows"}
        for file in showing["rows"][0]:
            assert file == {"kind": "image", "suffix": ".svg", "url": file["url"]}
            assert re.fullmatch(f"files/{showing['key']}/[0-9a-f]{{24}}", file["url"])
            assert "1970" in fetch(page.url + file["url"])[1]["last-modified"]
    aliases = [f["url"][-24:] for showing in reply["showings"] for f in showing["rows"][0]]
    assert len(set(aliases)) == 4  # though the start is in both duels


def test_the_new_arm_is_on_either_side(studio):
    studio.tuner.set_sampler("random")
    lefts = []
    with studio.train(200).serve() as page:
        for _ in range(200):
            key, [left, _] = first_row(page)
            seen = fetch(page.url + left["url"])[2]
            do(page, "answer", key=key, choice="left")
            lefts.append(seen)
    history = studio.tuner.history
    assert lefts == [picture(row[row["left"]]) for row in history]
    assert all(row["answer"] == row["left"] for row in history)
    assert 80 <= sum(row["left"] == "a" for row in history) <= 120


def test_an_answer_counts_once_and_only_its_rater_can_undo_it(studio, page):
    key, _ = first_row(page)
    assert "another rater" in do(page, "answer", "t", key=key, choice="left")["problem"]
    for choice in ("left", "left", "right"):
        assert do(page, "answer", key=key, choice=choice, rater=" Ann ")["problem"] is None
    assert "another rater" in do(page, "undo", "t", key=key, rater="Ann")["problem"]
    [row] = studio.tuner.history
    assert (row["answer"], row["rater"]) == (row.get("left", "a"), "Ann")
    assert do(page, "undo", key=key)["progress"]["mine"] == 0
    assert studio.tuner.history == []


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b"\xff", 400),
        (b"[" * 4000, 400),
        (["session"], 400),
        ({"session": 1}, 400),
        ({"rater": "Ann"}, 400),
        ({"session": "s", "rater": "A" * 81}, 400),
        ({"session": "s", "more": "A" * 5000}, 413),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_request_is_refused(page, body, status):
    assert fetch(f"{page.url}do/next", body)[0] == status


def test_files_are_matched_by_name_and_cannot_run_a_script(studio):
    script = b"<script>alert(1)</script>"
    files = {"a.svg": script, "b.html": script, "c.txt": "Zoë".encode("utf-16"), "d.npy": bytes(99)}
    studio.train(1, lambda arm: files | ({"e.png": b""} if arm else {}))
    with studio.serve() as page:
        rows = do(page, "next")["showings"][0]["rows"]
        kinds = [sorted(file["kind"] for file in row) for row in rows]
        assert kinds == [["image"] * 2, *[["text"] * 2] * 2, ["other"] * 2, ["image", "other"]]
        assert "cannot show this .npy file" in rows[3][0]["problem"]
        svg, html, text = (fetch(page.url + row[0]["url"]) for row in rows[:3])
        assert svg[1]["content-security-policy"].startswith("sandbox;")
        assert html[1]["content-type"].startswith("text/plain")
        assert (html[1]["x-content-type-options"], text[2].decode()) == ("nosniff", "Zoë")
        status, _, part = fetch(page.url + rows[0][0]["url"], Range="bytes=1-6")
        assert (status, part) == (206, b"script")


def test_a_file_that_is_still_being_written_is_not_shown(studio, monkeypatch):
    studio.train(1)
    monkeypatch.setattr("objadapt.page._media._SETTLE", 3600)
    os.utime(studio.folder / "runs" / "1" / "sample.svg")
    with studio.serve() as page:
        reply = do(page, "next")
        assert (reply["showings"], reply["progress"]["training"]) == ([], 1)


def test_the_address_outlasts_a_restart_until_its_file_is_deleted(studio):
    with studio.train(1).serve() as first:
        pass
    with studio.serve() as second:
        assert (second.url, second.owner_url) == (first.url, first.owner_url)
    kept = studio.folder / "study.db-page"
    assert sys.platform == "win32" or stat.S_IMODE(kept.stat().st_mode) == 0o600
    kept.unlink()
    with studio.serve() as third:
        assert third.url.split("/")[-2] != first.url.split("/")[-2]


def test_the_owner_sees_the_ranking_the_raters_and_the_trade_off(tmp_path, studio):
    (folder := tmp_path / "limited").mkdir()
    studio = Studio(folder, limits={"size": (None, 2)}).train(2)
    with studio.serve() as page:
        assert b"Summary" in fetch(page.owner_url)[2]
        for arm in studio.tuner.arms:
            studio.tuner.report(arm, {"size": arm.id, "seconds": 9 - arm.id})
        do(page, "answer", key=first_row(page)[0], choice="left", rater="Ann")
        text = fetch(page.owner_url)[2].decode()
    titles = ["Summary", "The best runs", "Ranking", "Raters", "History"]
    assert re.findall("<h2>(.*?)</h2>", text) == titles
    assert 'alt="A trade-off"' in text


def test_each_mistake_is_named(studio, capsys, monkeypatch):
    def said(*options, study=studio.tuner.path, show=studio.pattern):
        assert main(["study", "serve", str(study), "--show", str(show), *options]) == 2
        return capsys.readouterr().err

    studio.train(1).tuner.tell(1, "a")
    assert "must hold {id}" in said(show="runs/*.png")
    assert "matches no file" in said(show="elsewhere/{id}.png")
    assert "matches folders" in said(show=studio.pattern.parent)
    assert "none.db" in said(study=studio.folder / "none.db")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in said("--port", str(taken.getsockname()[1]))
    with pytest.raises(ValueError, match="give it a path"):
        oa.serve(oa.Tuner(BOX), studio.pattern)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "pip install 'objadapt[serve]'" in said()
