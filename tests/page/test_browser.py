"""The page as people use it, in Chromium."""

import random
import threading
from collections import Counter
from pathlib import Path

import pytest
from page.studio import Studio, confirmed, on_show, picture, sound, until

import objadapt as oa

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def choose(tab, rng):
    """Answer by keyboard, and return (winner, loser) as the screen had them."""
    _, left, right = on_show(tab)
    side = rng.choice(["ArrowLeft", "ArrowRight"])
    tab.keyboard.press(side)
    return (left, right) if side == "ArrowLeft" else (right, left)


def test_two_raters_answer_a_hundred_duels_while_runs_arrive(studio, visit):
    rng, seen, done = random.Random(0), {"Ann": [], "Bo": []}, threading.Event()

    def keep_training():
        while not done.wait(0.02):
            studio.train(int(len(studio.tuner.open_duels) < 5))

    trainer = threading.Thread(target=keep_training)
    with studio.train(4).process() as (_, url):
        tabs = {name: visit(url) for name in seen}
        for name, tab in tabs.items():
            tab.fill("#name", name)
            tab.keyboard.press("Enter")
        trainer.start()
        try:
            for _ in range(50):
                for name, tab in tabs.items():
                    seen[name].append(choose(tab, rng))
            for tab in tabs.values():
                confirmed(tab, 50)
        finally:
            done.set()
            trainer.join()
    stored = list(zip(studio.tuner.history, studio.winners(), strict=True))
    assert {name: [pair for r, pair in stored if r["rater"] == name] for name in seen} == seen
    assert len(stored) == 100
    assert not set(map(frozenset, seen["Ann"])) & set(map(frozenset, seen["Bo"]))
    assert len(studio.tuner.arms) > 20


def test_twenty_kills_lose_and_double_no_answer(studio, visit):
    rng, seen, tab = random.Random(0), [], None
    studio.train(45)
    for _ in range(20):
        with studio.process() as (server, url):
            tab = tab or visit(url)
            confirmed(tab, len(seen))
            assert studio.winners() == seen
            seen.append(choose(tab, rng))
            confirmed(tab, len(seen))
            seen.append(choose(tab, rng))
            threading.Event().wait(rng.uniform(0, 0.02))  # before, during or after the write
            server.kill()
    with studio.process():
        confirmed(tab, 40)
    assert studio.winners() == seen


def test_a_double_click_a_reload_and_a_lost_reply_count_once(studio, visit):
    with studio.train(8).serve() as page:
        tab = visit(page.url)
        _, left, right = on_show(tab)
        tab.dblclick("[data-do=left]", delay=60)
        confirmed(tab, 1)
        before = on_show(tab)
        tab.reload()
        assert on_show(tab) == before

        tab.route("**/do/answer", lambda route: (route.fetch(), route.abort()))
        tab.keyboard.press("ArrowRight")
        tab.wait_for_selector("#notice:has-text('yet to be sent')")
        tab.unroute_all(behavior="wait")
        tab.reload()
        confirmed(tab, 2)
        assert studio.winners() == [(left, right), (before[2], before[1])]


def test_a_file_that_was_cut_off_is_fetched_again(studio, visit):
    with studio.train(1).serve() as page:
        tab = visit(page.url)
        tab.route("**/files/**", lambda route: route.abort())
        with tab.expect_event("requestfailed", lambda request: request.method == "HEAD"):
            tab.reload()
        tab.unroute_all(behavior="wait")
        assert sorted(on_show(tab)[1:]) == [0, 1]


def test_tie_skip_and_undo(studio, visit):
    with studio.train(6).serve() as page:
        tab, other = visit(page.url), visit(page.url)
        for count, key in enumerate("ts", 1):
            _, *arms = on_show(tab)
            tab.keyboard.press(key)
            confirmed(tab, count)
        on_show(other)
        assert other.is_disabled("[data-do=undo]")
        other.keyboard.press("t")
        confirmed(other, 1)
        assert [row["answer"] for row in studio.tuner.history] == ["tie", "skip", "tie"]
        tab.keyboard.press("u")
        confirmed(tab, 1)
        assert list(on_show(tab)[1:]) == arms
    assert Counter(row["answer"] for row in studio.tuner.history) == {"tie": 2}


def test_it_waits_for_runs_and_goes_on_by_itself(studio, visit):
    studio.tuner.ask()
    with pytest.warns(UserWarning, match="waits for the first two"):
        page = studio.serve()
    with page:
        tab = visit(page.url)
        tab.wait_for_selector("#waiting h2:text('2 runs still training')")
        for arm in (0, 1):
            studio.put(arm, "sample.svg", picture(arm))
        assert sorted(on_show(tab)[1:]) == [0, 1]
        assert tab.is_hidden("#waiting")


def test_pictures_zoom_together_and_flip_in_place(studio, visit):
    with studio.train(1).serve() as page:
        tab = visit(page.url)
        on_show(tab)

        def boxes():
            return [each.bounding_box() for each in tab.query_selector_all("#stage img")]

        plain = boxes()
        tab.keyboard.press("+")
        assert [b["width"] for b in boxes()] == pytest.approx([2 * b["width"] for b in plain], 0.01)
        tab.keyboard.press("0")
        shown = []
        for _ in range(2):
            tab.keyboard.press("f")
            [image] = tab.query_selector_all("#stage img:visible")
            shown.append((image.get_attribute("alt"), round(image.bounding_box()["x"])))
        assert shown == [("Left", shown[0][1]), ("Right", shown[0][1])]


@pytest.mark.parametrize("width", [1280, 360])
def test_each_kind_of_file_shows_or_plays(studio, visit, width):
    files = {
        "1.webm": Path(__file__).with_name("clip.webm").read_bytes(),
        "2.wav": sound(studio.folder / "tone.wav"),
        "3.txt": "Zoë wrote\n".encode() + b"long" * 99,
        "4.png": b"no picture",
    }
    studio.train(1, lambda arm: {"0.svg": picture(arm), **files})
    with studio.serve() as page:
        tab = visit(page.url, viewport={"width": width, "height": 700})
        assert sorted(on_show(tab)[1:]) == [0, 1]
        assert [text[:9] for text in tab.locator("pre").all_inner_texts()] == ["Zoë wrote"] * 2
        assert "This .png file did not open" in tab.inner_text(".problem")
        assert tab.evaluate("document.documentElement.scrollWidth") <= width

        assert tab.locator("video").count() == tab.locator("audio").count() == 2

        def wait_until(selector, condition):
            until(tab, f"[...document.querySelectorAll('{selector}')].every((p) => {condition})")

        wait_until("video", "p.videoWidth === 96 && p.seekable.length && p.seekable.end(0) === 6")
        tab.keyboard.press(".")
        wait_until("video", "p.currentTime === 2 && !p.seeking")
        tab.keyboard.press("p")
        wait_until("video", "p.currentTime > 2.1")
        tab.focus("audio")
        tab.keyboard.press("1")
        wait_until("figure:first-child audio", "p.currentTime > 0.1")


def test_markup_stays_text(tmp_path, studio, visit):
    (folder := tmp_path / "marked").mkdir()
    studio = Studio(folder, oa.Box({MARKUP: oa.Choice([MARKUP, "plain"]), "x": (0, 1)}))
    svg = b'<svg xmlns="http://www.w3.org/2000/svg"><script>window.ran = 1</script></svg>'
    studio.train(2, lambda arm: {"a.svg": svg, "b.html": MARKUP.encode()})
    with studio.serve() as page:
        tab = visit(page.url)
        on_show(tab)
        assert tab.locator("pre").all_inner_texts() == [MARKUP] * 2
        alone = visit(page.url + tab.get_attribute("#stage img", "src"))
        assert alone.evaluate("window.ran") is None
        tab.fill("#name", MARKUP)
        tab.click("[data-do=left]")
        confirmed(tab, 1)
        owner = visit(page.owner_url)
        for title in ("Summary", "The best runs", "Ranking", "Raters", "History"):
            assert MARKUP in owner.inner_text(f"section:has(h2:text-is('{title}'))")
        for each in (tab, owner):
            assert each.locator("b, img[src=x]").count() == 0
