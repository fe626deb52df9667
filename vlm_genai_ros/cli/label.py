"""Label frames of recordings on a web page, to teach checks and to score them."""

import argparse
import os
import shlex
import sys
import threading
import webbrowser
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from vlm_genai_ros.api.vlm import Vlm
from vlm_genai_ros.cli.shared import (
    add_parameter_options,
    add_sources,
    typed_values,
)
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.settings.configuration import flatten
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.paths import typed_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    add_sources(parser)
    parser.add_argument('--labels', required=True, metavar='F', help='is made, or continued')
    parser.add_argument('--port', type=int, default=0, metavar='N', help='default: a free one')
    parser.add_argument('--no-browser', action='store_true', help='only print the URL')
    add_parameter_options(parser, 'a parameter file with the checks')


def run(options: argparse.Namespace) -> int:
    """Serve the page until Ctrl-C, then say what there is and what comes next."""
    # The reader refuses JSON that exists. A new file would be CSV under a misleading name.
    labels = typed_path(options.labels)
    if labels.suffix.lower() == '.json' and not labels.exists():
        raise InputError(f'The page saves CSV, not JSON. Call the file {labels.stem}.csv.')
    vlm = Vlm(typed_values(options.param), params_file=options.params_file)
    settings = vlm.settings
    with vlm.label(
        options.sources,
        labels=options.labels,
        topic=options.topic,
        port=options.port,
        next_command=_next_command(options, settings),
    ) as page:
        with suppress(KeyboardInterrupt):
            print(page.url, flush=True)
            _announce(page.port, settings)
            # With no display, webbrowser would start a text browser in this terminal.
            display = os.environ.get('DISPLAY') or os.environ.get('WAYLAND_DISPLAY')
            if not options.no_browser and (display or os.environ.get('BROWSER')):
                threading.Thread(target=webbrowser.open, args=[page.url], daemon=True).start()
            page.wait()
        lines = [_summary(standing) for standing in page.standings()]
        if command := page.next_command():
            lines += [f'Next: {command}', page.left_out()]
    print(*filter(None, lines), sep='\n', file=sys.stderr)
    return 0


def _announce(port: int, settings: Settings) -> None:
    lines = [
        'Open that URL. Each key is saved at once, and Ctrl-C ends the session.',
        f'From another machine, first run: ssh -L {port}:127.0.0.1:{port} <this machine>',
    ]
    if settings.chunk_size > 1:
        lines.append('To score single frames, set chunk_size to 1. Stretches suit any size.')
    print(*lines, sep='\n', file=sys.stderr, flush=True)


def _summary(standing: dict[str, Any]) -> str:
    frames = '1 frame' if standing['frames'] == 1 else f'{standing["frames"]} frames'
    return f'{standing["name"]}: {frames} to teach from. {standing["advice"]}'


def _next_command(options: argparse.Namespace, settings: Settings) -> str:
    words = ['vlm-genai', 'teach', *options.sources, '--labels', options.labels]
    # `teach` does not write over the parameters that it starts from.
    inputs = {Path(file).resolve().parent for file in options.params_file}
    names = (f'taught{number}' if number > 1 else 'taught' for number in count(1))
    output = next(name for name in names if Path(name).resolve() not in inputs)
    words += ['--output', output]
    if options.topic:
        words += ['--topic', options.topic]
    for file in options.params_file:
        words += ['--params-file', file]
    # The page shows this command, so it repeats no key.
    shown = flatten(settings)
    for assignment in options.param:
        name = assignment.partition(':=')[0].strip()
        if name in ('http_server_url', 'http_extra_body'):
            words += ['-p', f'{name}:={shown[name]}']
        elif name != 'http_api_key':
            words += ['-p', assignment]
    return shlex.join(words)
