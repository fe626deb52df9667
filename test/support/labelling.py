"""Runs `vlm-genai label`, and a person at its page."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

RED = {'check_names': '[red]', 'checks.red.question': 'Is it red?'}
_QUIET = ['--disable-gpu', '--disable-quic', '--disable-sync', '--disable-component-update']


@contextmanager
def labelling(*arguments, values=RED, **popen):
    """Yield the process, with its `url`."""
    pairs = [f'-p{name}:={value}' for name, value in values.items()]
    command = [sys.executable, '-m', 'vlm_genai_ros', 'label', '--no-browser', *arguments, *pairs]
    pipes = {'stdout': subprocess.PIPE, 'stderr': subprocess.PIPE, 'text': True}
    with subprocess.Popen(list(map(str, command)), **pipes, **popen) as process:
        try:
            process.url = process.stdout.readline().strip()
            assert process.url, process.stderr.read()
            yield process
        finally:
            process.kill()


@contextmanager
def chromium():
    """Yield the system's Chromium. CI must not pass by skipping the page's tests."""
    if not (path := shutil.which('chromium') or shutil.which('chromium-browser')):
        (pytest.fail if os.environ.get('CI') else pytest.skip)('chromium is not on PATH')
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


def _moves(frames):
    return ['Shift+ArrowRight'] * (frames // 10) + ['ArrowRight'] * (frames % 10)


class Person:
    """Looks at the page, and presses keys."""

    def __init__(self, browser, url, width=1366, height=768, **context):
        self.page = browser.new_page(viewport={'width': width, 'height': height}, **context)
        self.page.set_default_timeout(120_000)
        self.errors, self.keys = [], 0
        self.page.on('pageerror', lambda error: self.errors.append(error.message))
        self.page.goto(url)
        self.page.wait_for_selector('#frame:not([hidden])')
        self.settle()

    def settle(self):
        """Wait until all is saved, and the picture is there."""
        self.page.wait_for_selector('body[aria-busy=false]')
        self.page.evaluate("() => document.getElementById('picture').decode().catch(() => {})")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.keys += 1
            self.settle()

    def click(self, x, y):
        """Click at these shares of the picture."""
        frame = self.page.locator('#frame').bounding_box()
        self.page.mouse.click(frame['x'] + x * frame['width'], frame['y'] + y * frame['height'])
        self.settle()

    def label_stretch(self, first, last, key, timeline=0):
        """Answer for the frames with these indices, by keys from the timeline's start."""
        self.page.locator('.track').nth(timeline).click(position={'x': 4, 'y': 26})
        self.press(*_moves(first), 'm', *_moves(last - first), key)

    def text(self, name):
        return self.page.text_content(f'#{name}')

    def seconds(self):
        """The time that the page gives for its frame."""
        minutes, seconds = self.text('caption').split()[0].split(':')
        return 60 * int(minutes) + float(seconds)

    def sees_red(self):
        return self.page.evaluate(
            """() => {
                const pen = new OffscreenCanvas(1, 1).getContext('2d');
                pen.drawImage(document.getElementById('picture'), 0, 0, 1, 1);
                return pen.getImageData(0, 0, 1, 1).data[0] > 128;
            }"""
        )
