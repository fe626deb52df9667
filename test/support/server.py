"""A scripted OpenAI-compatible server on loopback. Unscripted, it names the picture's colour."""

import base64
import json
import math
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np

COLOURS = ('blue', 'green', 'red')


def completion(content, finish_reason='stop', top=None, **message):
    choice = {'message': {'content': content, **message}, 'finish_reason': finish_reason}
    if top:
        options = [{'token': token, 'logprob': math.log(p)} for token, p in top.items()]
        choice['logprobs'] = {'content': [{**options[0], 'top_logprobs': options}]}
    return {'choices': [choice], 'usage': {'prompt_tokens': 80, 'completion_tokens': 2}}


def parts_of(body):
    return body['messages'][-1]['content']


def text_of(body):
    return ''.join(part.get('text', '') for part in parts_of(body))


def jpegs_of(body):
    urls = [part[part['type']]['url'] for part in parts_of(body) if part['type'] != 'text']
    return [base64.b64decode(data) for url in urls for data in url.split(',')[1:]]


def by_colour(body):
    """Say the last picture's colour, or whether it is the one that a check names."""
    bgr = cv2.imdecode(np.frombuffer(jpegs_of(body)[-1], np.uint8), cv2.IMREAD_COLOR)
    colour = COLOURS[int(np.argmax(cv2.mean(bgr)[:3]))]
    if 'yes or no' not in text_of(body):
        return completion(colour, top={colour: 0.5})
    first, second = ('Yes', 'No') if colour in text_of(body) else ('No', 'Yes')
    return completion(first, top={first: 0.9, second: 0.1})


def as_ollama(body):
    """Answer as Ollama does, which signs its replies."""
    return by_colour(body) | {'system_fingerprint': 'fp_ollama'}


class Server:
    """A step of `script` is a body, (status, body[, headers]), or a function of the handler."""

    def __init__(self, port=0, remember=True):
        self.script, self.requests, self.headers, self.paths = [], [], [], []
        self.respond = by_colour
        self.delay = 0
        # What GET /models lists.
        self.models = []
        self.models_status = 200
        # The reply to Ollama's POST /api/show, and each such request's path, body and headers.
        self.description = (404, '404 page not found')
        self.described = []
        self.connections = self.count = 0
        # Clearing this holds every reply back.
        self.gate = threading.Event()
        self.gate.set()
        self._remember = remember
        self._closed = False
        self._http = _Listener(('127.0.0.1', port), _Handler)
        self._http.owner = self
        self.port = self._http.server_port
        self.url = f'http://127.0.0.1:{self.port}/v1'
        self.parameters = {
            'backend': 'openai-http',
            'http_server_url': self.url,
            'model_path': 'scripted',
        }
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._closed = True
        self.gate.set()
        self._http.shutdown()
        self._http.server_close()

    def answer(self, handler, body):
        if self._closed:
            return hang_up(handler)
        step = self.script.pop(0) if self.script else None
        if self._remember:
            self.headers.append(handler.headers)
            self.paths.append(handler.path)
            self.requests.append(body)
        self.count += 1
        self.gate.wait(60)
        time.sleep(self.delay)
        step = step or self.respond(body)
        if callable(step):
            return step(handler)
        return handler.reply(*(step if isinstance(step, tuple) else (200, step)))


def hang_up(handler):
    handler.close_connection = True


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'
    disable_nagle_algorithm = True

    def handle(self):
        self.server.owner.connections += 1
        with suppress(ConnectionError, json.JSONDecodeError):
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers['Content-Length'])))
        owner = self.server.owner
        if self.path.endswith('/api/show'):
            owner.described.append((self.path, body, self.headers))
            self.reply(*owner.description)
        else:
            owner.answer(self, body)

    def do_GET(self):
        self.reply(self.server.owner.models_status, {'data': self.server.owner.models})

    def reply(self, status, body, headers=None):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {'Content-Length': len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
