import pytest
from page.studio import Studio, chromium


@pytest.fixture
def studio(tmp_path):
    pytest.importorskip("starlette")
    pytest.importorskip("uvicorn")
    return Studio(tmp_path)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Open an address as another person would. No script may fail, or reach another site."""
    contexts, faults = [], []

    def visit(url, **options):
        contexts.append(browser.new_context(**options))
        tab, root = contexts[-1].new_page(), "/".join(url.split("/")[:3])
        tab.on("pageerror", faults.append)
        tab.on("request", lambda r: r.url.startswith((root, "data:")) or faults.append(r.url))
        tab.goto(url)
        return tab

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
