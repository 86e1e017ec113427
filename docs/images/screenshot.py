"""Take a picture of `objadapt demo --serve`. It needs Playwright and /usr/bin/chromium.

python docs/images/screenshot.py docs/images/page.jpg .venv/bin/objadapt
"""

import json
import subprocess
import sys

from playwright.sync_api import sync_playwright

picture, *objadapt = sys.argv[1:]
command = [*objadapt, "demo", "--serve", "--json"]
with subprocess.Popen(command, stdout=subprocess.PIPE) as demo, sync_playwright() as playwright:
    try:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
        tab = browser.new_page(viewport={"width": 1000, "height": 580})
        tab.goto(json.loads(demo.stdout.readline())["url"])
        tab.wait_for_selector("#stage img")
        tab.screenshot(path=picture, quality=70)
    finally:
        demo.terminate()
