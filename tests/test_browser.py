"""The committed site, in a real browser at the width of a phone."""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urldefrag

import pytest
from playwright.sync_api import sync_playwright

from podium.reporting.settings import get_packaged_root

pytestmark = pytest.mark.slow
SITE = get_packaged_root() / "reports"
INSPECTION_SCRIPT = """() => ({
    links: [...document.links].map(link => link.href),
    anchors: [...document.querySelectorAll('[id]')].map(element => element.id),
    missing: [...document.images].filter(image => !image.naturalWidth).length,
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
})"""


@pytest.fixture
def site_url():
    """GitHub Pages serves a project below a path, so this does too."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=SITE.parent)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/reports/"
        server.shutdown()


@pytest.fixture
def page():
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not browser:
        pytest.skip("there is no Chromium or Chrome on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser).new_page(viewport={"width": 360, "height": 740})


def test_every_page_is_reachable_complete_and_fits_a_phone(page, site_url):
    errors, inspections = [], {}
    page.on("console", lambda message: message.type == "error" and errors.append((page.url, message.text)))
    page.on("request", lambda request: request.url.startswith((site_url, "data:")) or errors.append(request.url))
    for path in SITE.rglob("*.html"):
        page.goto(site_url + (name := path.relative_to(SITE).as_posix()))
        page.evaluate("document.querySelectorAll('details').forEach(code => code.open = true)")
        inspections[name] = page.evaluate(INSPECTION_SCRIPT)
    assert errors == []
    assert [name for name, inspection in inspections.items() if inspection["missing"] or inspection["overflow"]] == []

    linked = set()
    for name, inspection in inspections.items():
        for link in (link for link in inspection["links"] if link.startswith("http://127.0.0.1")):
            target, anchor = map(unquote, urldefrag(link.removeprefix(site_url)))
            assert (SITE / target).is_file(), f"{name} links to {target}"
            assert not anchor or {anchor, urldefrag(link).fragment} & {*inspections[target]["anchors"]}, (
                f"{name}: {link}"
            )
            linked |= {target} - {name}
    assert linked >= inspections.keys()
