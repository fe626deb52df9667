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
        # The page counts no answer before its picture is there, as after a click on a mark.
        self.settle()
        for key in keys:
            self.page.keyboard.press(key)
            self.keys += 1
            self.settle()

    def on_screen(self, x, y):
        """Return where these shares of the picture are on the screen."""
        frame = self.page.locator('#frame').bounding_box()
        return frame['x'] + x * frame['width'], frame['y'] + y * frame['height']

    def click(self, x, y):
        """Click at these shares of the picture."""
        self.page.mouse.click(*self.on_screen(x, y))
        self.settle()

    def drag(self, x, y, to_x, to_y):
        """Drag the mouse between two places, which are shares of the picture."""
        self.page.mouse.move(*self.on_screen(x, y))
        self.page.mouse.down()
        self.page.mouse.move(*self.on_screen(to_x, to_y), steps=3)
        self.page.mouse.up()

    def touch(self, *fingers):
        """Move each finger from one place to another, as `drag` does the mouse."""
        ways = [(self.on_screen(*way[:2]), self.on_screen(*way[2:])) for way in fingers]
        screen = self.page.context.new_cdp_session(self.page)
        for step in range(6):
            points = [
                {'id': n, 'x': x + (to_x - x) * step / 5, 'y': y + (to_y - y) * step / 5}
                for n, ((x, y), (to_x, to_y)) in enumerate(ways)
            ]
            kind = 'touchMove' if step else 'touchStart'
            screen.send('Input.dispatchTouchEvent', {'type': kind, 'touchPoints': points})
            self.page.evaluate('() => new Promise(requestAnimationFrame)')
        # Lifted at speed, a finger starts a fling, and Chromium takes the next tap to stop that.
        self.page.wait_for_timeout(200)
        screen.send('Input.dispatchTouchEvent', {'type': 'touchMove', 'touchPoints': points})
        screen.send('Input.dispatchTouchEvent', {'type': 'touchEnd', 'touchPoints': []})
        screen.detach()

    def boxes(self, kind='.thing'):
        """Return the things that are drawn on the picture, as shares of it."""
        return self.page.eval_on_selector_all(
            kind,
            """all => all.map((thing) => {
                const { x, y, width, height } = picture.getBoundingClientRect();
                const { left, top, right, bottom } = thing.getBoundingClientRect();
                return [(left - x) / width, (top - y) / height,
                        (right - x) / width, (bottom - y) / height];
            })""",
        )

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
