"""Posts each event with its picture to a webhook, in order, and retries. See docs/events.md.

WEBHOOK_URL=https://example.com/hook python3 examples/post_events.py EVIDENCE_PATH
"""

import json
import os
import sys
import time
from contextlib import suppress
from itertools import chain, repeat
from pathlib import Path
from queue import Queue
from threading import Thread

import httpx
import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

URL = os.environ['WEBHOOK_URL']
EVIDENCE = Path(sys.argv[1])
# What may go better next time. Anything else would hold up all later events for good.
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
PASSING_ERRORS = (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError)


def _post(event: dict) -> None:
    parts = {'event': (None, json.dumps(event).encode(), 'application/json')}
    with suppress(KeyError, OSError):
        picture = EVIDENCE / Path(event['evidence']).name
        parts['picture'] = (picture.name, picture.read_bytes(), 'image/jpeg')
    for pause in chain((1, 2, 4, 8, 16, 32), repeat(60)):
        try:
            httpx.post(URL, files=parts, timeout=30).raise_for_status()
            return
        except httpx.HTTPStatusError as error:
            problem = f'HTTP {error.response.status_code}'
            may_pass = error.response.status_code in PASSING_STATUSES
        except Exception as error:
            problem = type(error).__name__  # Its text may hold a secret of the URL.
            may_pass = isinstance(error, PASSING_ERRORS)
        if not may_pass:
            log.error(f'{problem}. Dropped the {event["phase"]} of {event["id"]}.')
            return
        log.warning(f'{problem}. Trying again in {pause} s.')
        time.sleep(pause)


def _deliver() -> None:
    while True:
        _post(waiting.get())


def _on_event(message: String) -> None:
    if waiting.full():
        log.error('Too many events are waiting. Dropped a new one.', throttle_duration_sec=10)
    else:
        waiting.put(json.loads(message.data))


rclpy.init()
node = rclpy.create_node('post_events')
log = node.get_logger()
waiting = Queue(maxsize=10_000)
# Transient local, so that the events from before this program's start come too.
latched = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
node.create_subscription(String, 'vlm/events', _on_event, latched)
Thread(target=_deliver, daemon=True).start()
with suppress(KeyboardInterrupt, rclpy.executors.ExternalShutdownException):
    rclpy.spin(node)
