"""Serves the page on loopback, to whoever has its URL and to no other web page."""

import json
import re
import secrets
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any

from vlm_genai_ros.core.boxes import centre
from vlm_genai_ros.core.errors import InputError, describe
from vlm_genai_ros.offline.labelling.corrections import Click
from vlm_genai_ros.offline.labelling.session import Session
from vlm_genai_ros.offline.labelling.things import Thing
from vlm_genai_ros.offline.labels.marks import Mark

_FOLDER = files(__package__) / 'static'
_SCRIPTS = [file.name for file in _FOLDER.iterdir() if file.name.endswith('.js')]
_STATIC = {
    '': ('index.html', 'text/html'),
    'page.css': ('page.css', 'text/css'),
    'boxes.css': ('boxes.css', 'text/css'),
    'icon.svg': ('icon.svg', 'image/svg+xml'),
    **{name: (name, 'text/javascript') for name in _SCRIPTS},
}
_HEADERS = {
    'Content-Security-Policy': "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    'Cross-Origin-Resource-Policy': 'same-origin',
    'Referrer-Policy': 'same-origin',
    'X-Content-Type-Options': 'nosniff',
}
# Any port, since a tunnel may use another. Any other name may be a site that points it at us.
_LOOPBACK = re.compile(r'(localhost|127\.0\.0\.1|\[::1\])(:\d+)?')
# Bytes of a request. A frame with the most boxes, each of them corrected, takes a tenth of this.
_MOST_BYTES = 1 << 18


class LabelServer(ThreadingHTTPServer):
    """Listens from the moment it is made. Port 0 takes a free one."""

    # The page asks for a strip of pictures at once, and the default of 5 would drop some.
    request_queue_size = 64

    def __init__(self, session: Session, port: int) -> None:
        self.session = session
        self.token = secrets.token_urlsafe(16)
        try:
            super().__init__(('127.0.0.1', port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(f'Cannot use port {port} ({error}). Give another --port.') from None
        self.url = f'http://127.0.0.1:{self.server_port}/{self.token}/'


class _Handler(BaseHTTPRequestHandler):
    server: LabelServer
    protocol_version = 'HTTP/1.1'
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # Browsers drop the pictures that they no longer need.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        if (path := self._admitted()) is None:
            return
        if path in _STATIC:
            name, kind = _STATIC[path]
            content = (_FOLDER / name).read_bytes()
            return self._send(HTTPStatus.OK, f'{kind}; charset=utf-8', content)
        if frame := re.fullmatch(r'(frames|small)/(\d{1,9})/(\d{1,9})\.jpg', path):
            previews = self.server.session.previews
            key = (int(frame[2]), int(frame[3]))
            with suppress(IndexError):
                picture = previews.thumbnail(key) if frame[1] == 'small' else previews.jpeg(key)
                return self._send(HTTPStatus.OK, 'image/jpeg', picture)
        self._refuse(HTTPStatus.NOT_FOUND, 'There is no such page.')

    def do_POST(self) -> None:
        if (path := self._admitted()) is None:
            return
        try:
            size = int(self.headers['Content-Length'])
            if self.headers.get_content_type() != 'application/json' or not 0 < size < _MOST_BYTES:
                raise ValueError('a short JSON object is expected')
            reply = self._act(path, json.loads(self.rfile.read(size)))
        except (InputError, OSError) as error:
            return self._refuse(HTTPStatus.CONFLICT, str(error))
        except (ValueError, LookupError, TypeError, OverflowError) as error:
            return self._refuse(HTTPStatus.BAD_REQUEST, describe(error))
        self._send(HTTPStatus.OK, 'application/json', json.dumps(reply).encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing: each line would hold the token."""

    def _act(self, action: str, given: Any) -> Any:
        session = self.server.session
        if action == 'state':
            held = [(stream, index) for stream, index in given['held']]
            return session.state(given['check'], held, given['known'])
        if action == 'answer':
            return session.workbook.answer(
                check=given['check'],
                stream=given['stream'],
                frames=range(given['first'], given['last'] + 1),
                answer=given['answer'],
                click=_click(given.get('click')),
                shown=given.get('shown'),
            )
        if action == 'things':
            return session.workbook.mark(
                check=given['check'],
                key=(int(given['stream']), int(given['index'])),
                things=[_thing(each) for each in given['things']],
                shown=given.get('shown'),
                seen=[_mark(each) for each in given['seen']] if 'seen' in given else None,
            )
        if action == 'guess':
            return session.guess(given['check'], (int(given['stream']), int(given['index'])))
        if action == 'skip':
            frame = (int(given['stream']), int(given['index']))
            return session.workbook.skip(given['check'], frame, given['skipped'])
        if action == 'undo':
            return session.workbook.undo(given['change'])
        raise LookupError(action)

    def _admitted(self) -> str | None:
        """Return the path after the token, or refuse the request."""
        host = self.headers.get('Host', '')
        token, slash, path = self.path.partition('?')[0].removeprefix('/').partition('/')
        if (
            _LOOPBACK.fullmatch(host)
            and self.headers.get('Origin') in (None, f'http://{host}')
            and secrets.compare_digest(token.encode(), self.server.token.encode())
            and slash
        ):
            return path
        self._refuse(HTTPStatus.FORBIDDEN, 'Open the whole URL that vlm-genai label printed.')
        return None

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        # The request's body may be unread, so the connection cannot serve another.
        self.close_connection = True
        self._send(status, 'text/plain; charset=utf-8', reason.encode(errors='replace'))

    def _send(self, status: HTTPStatus, kind: str, content: bytes) -> None:
        self.send_response(status)
        own = {
            'Content-Type': kind,
            'Content-Length': str(len(content)),
            'Cache-Control': 'private, max-age=3600' if kind == 'image/jpeg' else 'no-store',
            'Connection': 'close' if self.close_connection else 'keep-alive',
        }
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


def _thing(given: Any) -> Thing:
    return Thing(now=_mark(given), was=_mark(given['was']) if given.get('was') else None)


def _mark(given: Any) -> Mark:
    answer = str(given['answer'])
    if given.get('box'):
        box = tuple(map(float, given['box']))
        return Mark(answer, centre(box), box)
    x, y = given['point']
    return Mark(answer, (float(x), float(y)))


def _click(given: Any) -> Click | None:
    if not given:
        return None
    x, y = given['point']
    return Click(index=int(given['index']), point=(float(x), float(y)))
