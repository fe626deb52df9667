"""Label frames of recordings on a web page, to teach checks and to score them."""

import argparse
import os
import shlex
import sys
import threading
import webbrowser
from contextlib import suppress
from typing import Any

from vlm_genai_ros.cli.shared import add_parameter_options, parameter_values
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.settings.configuration import at_startup, flatten
from vlm_genai_ros.settings.fields import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    parser.add_argument('sources', nargs='+', metavar='SOURCE', help='bags, videos or folders')
    parser.add_argument('--labels', required=True, metavar='F', help='is made, or continued')
    parser.add_argument('--topic', metavar='T', help='the image topic, if a bag has several')
    parser.add_argument('--port', type=int, default=0, metavar='N', help='default: a free one')
    parser.add_argument('--no-browser', action='store_true', help='only print the URL')
    add_parameter_options(parser, 'a parameter file with the checks')


def run(options: argparse.Namespace) -> int:
    """Serve the page until Ctrl-C, then say what there is and what comes next."""
    from vlm_genai_ros.labelling.opening import open_session
    from vlm_genai_ros.labelling.server import LabelServer

    settings = at_startup(parameter_values(options.params_file, options.param), needs_work=False)
    if not settings.check_names:
        raise InputError(
            'There is no check to label. Give a --params-file, or for example '
            '-p check_names:=[door] -p checks.door.question:="Is the door open?"'
        )
    feeds = [Feed(source, settings, options.topic) for source in options.sources]
    command = _next_command(options, settings)
    with (
        open_session(feeds, options.labels, command) as session,
        LabelServer(session, options.port) as server,
    ):
        with suppress(KeyboardInterrupt):
            print(server.url, flush=True)
            _announce(server.server_port, settings)
            # With no display, webbrowser would start a text browser in this terminal.
            display = os.environ.get('DISPLAY') or os.environ.get('WAYLAND_DISPLAY')
            if not options.no_browser and (display or os.environ.get('BROWSER')):
                threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
            server.serve_forever()
        standings = session.standings()
    print(*map(_summary, standings), sep='\n', file=sys.stderr)
    if any(standing['count'] for standing in standings):
        print(f'Next: {command}', file=sys.stderr)
    return 0


def _announce(port: int, settings: Settings) -> None:
    lines = [
        'Open that URL. Each key is saved at once, and Ctrl-C ends the session.',
        f'From another machine, first run: ssh -L {port}:127.0.0.1:{port} <this machine>',
    ]
    if settings.chunk_size > 1:
        lines.append('These labels are single frames. To score them, set chunk_size to 1.')
    print(*lines, sep='\n', file=sys.stderr, flush=True)


def _summary(standing: dict[str, Any]) -> str:
    verdict = 'That is enough.' if standing['filled'] else 'More are needed.'
    if standing['filled'] and standing['rare']:
        verdict = f'Too few say {" or ".join(standing["rare"])}.'
    return '{name}: {teach} labels to teach and {score} to score. '.format(**standing) + verdict


def _next_command(options: argparse.Namespace, settings: Settings) -> str:
    words = ['vlm-genai', 'teach', *options.sources, '--labels', options.labels]
    words += ['--output', 'taught', *(['--topic', options.topic] if options.topic else [])]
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
