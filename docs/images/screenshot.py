"""Make page.jpg from `objadapt demo --serve`. It needs Playwright and /usr/bin/chromium."""

import json
import signal
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

command = [sys.executable, "-m", "objadapt", "demo", "--serve", "--json"]
with subprocess.Popen(command, stdout=subprocess.PIPE) as demo, sync_playwright() as playwright:
    try:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
        tab = browser.new_page(viewport={"width": 1000, "height": 580})
        tab.goto(json.loads(demo.stdout.readline())["url"])
        tab.wait_for_selector("#stage img")
        tab.screenshot(path=Path(__file__).with_name("page.jpg"), quality=70)
    finally:
        demo.send_signal(signal.SIGINT)
