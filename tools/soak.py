"""`make soak`: runs the node for long, under abuse, and checks its books and its memory."""

import argparse
import bisect
import itertools
import math
import random
import signal
import statistics
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import psutil
from diagnostic_msgs.msg import DiagnosticArray

from support.robot import Robot
from support.server import Server, completion, text_of
from tools.bench.latency import PEERS
from tools.soak_world import start_world
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.settings.fields import HTTP, LOCAL

CAMERAS = ('a', 'b', 'c')
FLAT_MEGABYTES = 30
# Small, so that the folder turns over many times.
EVIDENCE_MEGABYTES = 2
TIMEOUT = 30
_MOST_SHOWN = 20
_CHECKS = {
    'check_names': ['person', 'door'],
    'checks.door.question': 'Is there a door?',
    'checks.person.timeout': TIMEOUT,
    'checks.door.timeout': TIMEOUT,
}
_Records = list[dict[str, Any]]
_CHANGES = {
    'prompt': ('Describe the scene.', 'What is the person holding?'),
    'frame_rate': (0, 2, 10),
    'chunk_size': (1, 2),
    'rotation': (0, 90),
    'vision_mode': ('image', 'video'),
    'metrics': (True, False),
    'max_image_size': (1024, 400),
    'generation_config': ('max_new_tokens=20', 'max_new_tokens=12,do_sample=true'),
    'checks.person.question': ('Is there a person?', 'Is anyone there?'),
    'image_reliability': ('auto', 'reliable'),
    'camera_names': (list(CAMERAS), list(reversed(CAMERAS))),
}


class _Outages:
    """A loopback server that answers by chance. If `flaky`, it dies or hangs in turn."""

    def __init__(self, flaky: bool) -> None:
        self.count, self._flaky, self._chance = 0, flaky, random.Random(0)
        self._start(0)

    def step(self, second: int) -> None:
        if self._flaky and second % 60 == 10:
            self.count += 1
            if self.count % 2:
                self.server.close()
            else:
                self.server.gate.clear()
        if self._flaky and second % 60 == 40:
            self.server.close()
            self._start(self.server.port)

    def _start(self, port: int) -> None:
        self.server = Server(port, remember=False)
        self.server.respond = self._respond
        self.server.delay = 0.3 * self._flaky

    def _respond(self, body: dict[str, Any]) -> dict[str, Any]:
        words = ('helmet', 'hair') if 'helmet' in text_of(body) else ('Yes', 'No')
        return completion(self._chance.choice(words))


def main() -> int:
    """Soak with everything on, then with many quick answers, then with the local model alone."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--minutes', type=float, default=60, help='with scout and fallback')
    parser.add_argument('--inferences', type=int, default=10_000, help='with the server alone')
    parser.add_argument('--answers', type=int, default=0, help='with the local model alone')
    parser.add_argument('--model', default='', help='the local model; default: the default one')
    options = parser.parse_args()
    passed = True
    if options.minutes:
        values = {'local_fallback': True, 'local_model_path': options.model, 'http_timeout': 5000}
        passed &= _soak(
            'things, depth, close-ups, a detector and the fallback',
            values | {'checks.door.catch': True},
            lambda second, _: second > 60 * options.minutes,
            _Outages(flaky=True),
        )
    if options.inferences:
        steady = _Outages(flaky=False)
        passed &= _soak(
            'loopback server',
            {'http_concurrency': 4},
            lambda second, _: max(steady.server.count, second) >= options.inferences,
            steady,
        )
        print(f'  {steady.server.count} requests on {steady.server.connections} connections')
        passed &= steady.server.count >= options.inferences
    if options.answers:
        passed &= _soak(
            'local model',
            {'model_path': options.model},
            lambda _, records: _real_answers(records) >= options.answers,
        )
    return 0 if passed else 1


def _soak(
    title: str,
    own: dict[str, Any],
    done: Callable[[int, _Records], bool],
    outages: _Outages | None = None,
) -> bool:
    values = {name: choices[0] for name, choices in _CHANGES.items()} | _CHECKS | own
    values |= {f'cameras.{name}.topic': name for name in CAMERAS}
    with Robot() as robot:
        if outages:
            values |= outages.server.parameters
            robot.callback(lambda: outages.server.close())
        has_world = bool(own.get('local_fallback'))
        values |= start_world(robot) if has_world else {}
        folder, events = robot.folder / 'evidence', robot.records('/vlm/events')
        values |= {'evidence_path': str(folder), 'evidence_max_mb': EVIDENCE_MEGABYTES}
        node, records = robot.vlm(values)
        send, answers = robot.asker()
        states = robot.listen('/vlm/states', DiagnosticArray, _known_states)
        abuse, memory = _Abuse(robot, send), []
        robot.wait(lambda: records, 600)
        for second in itertools.takewhile(
            lambda s: s <= 4 or not done(s, records), itertools.count(1)
        ):
            time.sleep(1)
            memory.append(psutil.Process(node.popen.pid).memory_info().rss / 2**20)
            abuse.step(second)
            if outages:
                outages.step(second)
        robot.set('periodic', False)
        # Questions time out in 10 s, and the books are published once a second.
        time.sleep(12)
        robot.wait(lambda: not _sum(robot, 'camera')['chunks_pending'])
        count, scout = _sum(robot, 'camera'), _sum(robot, 'scout')
        evidence = robot.health['vlm: evidence']
        started = [event for event in events if event['phase'] == 'start']
        kept = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
        status = node.stop()
        clean = status == 0 and not any(w in node.output for w in ('Traceback', 'callback failed'))
    by = Counter(record.get('by') or record['backend'] for record in records)
    alerts, placed = sum('evidence' in x for x in started), sum('position' in x for x in events)
    quarter = len(memory) // 4
    levels = [statistics.median(memory[i * quarter : (i + 1) * quarter]) for i in range(4)]
    scouted = sum(scout[f'frames_{end}'] for end in ('seen', 'failed', 'dropped'))
    unsupported = _unsupported(states, records)
    verdicts = {
        'clean exit': clean,
        'all accounted for': sorted(answer['id'] for answer in answers) == list(range(abuse.asked))
        and by[HTTP] + by[LOCAL] == count['chunks_answered'] + count['chunks_failed']
        and scouted == scout['frames_sampled'],
        'states supported': any(states) and not unsupported,
        'evidence saved and bounded': int(evidence['saved']) >= alerts
        and not int(evidence['lost'])
        and kept <= EVIDENCE_MEGABYTES,
        'each event ended once': set(Counter(event['id'] for event in events).values()) == {2},
        'memory flat': levels[3] - levels[1] < FLAT_MEGABYTES,
    }
    if has_world:
        verdicts |= _about_things(records, events)
    if outages and outages.count:
        verdicts['both backends answered'] = bool(by[HTTP] and by[LOCAL])
    print(
        f'{title}, {len(memory)} s:\n  cameras: {dict(count)}\n  scout: {dict(scout)}\n'
        f'  records: {dict(by)}, with {_real_answers(records)} local answers\n'
        f'  {len(answers)} answers to {abuse.asked} questions; {alerts} events in {kept:.1f} MB, '
        f'{placed} with a position\n'
        f'  {abuse.deaths} camera deaths, {outages.count if outages else 0} server outages, '
        f'{len(abuse.sets)} parameter sets, slowest {max(abuse.sets, default=0):.2f} s\n'
        f'  median memory in each quarter: {", ".join(f"{level:.0f}" for level in levels)} MB\n'
        f'  {", ".join(f"{name}: {verdict}" for name, verdict in verdicts.items())}',
        flush=True,
    )
    for line in unsupported[:_MOST_SHOWN]:
        print(f'  {line}', flush=True)
    return all(verdicts.values())


class _Abuse:
    """Changes parameters, asks and cancels questions, and kills and restarts cameras."""

    def __init__(self, robot: Robot, send: Callable[[object], None]) -> None:
        self.sets: list[float] = []
        self.asked = self.deaths = 0
        self._robot, self._send, self._chance = robot, send, random.Random(0)
        self._cameras = {name: robot.run(*PEERS, 'camera', 640, 480, name) for name in CAMERAS}

    def step(self, second: int) -> None:
        chance = self._chance
        if second % 5 == 0:
            name, started = chance.choice(list(_CHANGES)), time.monotonic()
            if not (result := self._robot.set(name, chance.choice(_CHANGES[name]))).successful:
                raise RuntimeError(result.reason)
            self.sets.append(time.monotonic() - started)
        if second % 17 == 0:
            camera = chance.choice(CAMERAS)
            self._send({'id': self.asked, 'question': 'Day?', 'camera': camera, 'timeout': 10})
            self.asked += 1
        if second % 51 == 35:
            self._send({'id': self.asked - 1, 'cancel': True})
        victim = CAMERAS[second // 40 % len(CAMERAS)]
        if second % 40 == 20:
            self._cameras[victim].stop(chance.choice((signal.SIGKILL, signal.SIGINT)))
            self.deaths += 1
        if second % 40 == 30:
            self._cameras[victim] = self._robot.run(*PEERS, 'camera', 640, 480, victim)


def _about_things(records: _Records, events: _Records) -> dict[str, bool]:
    """Say whether each way to a thing, its place and its answers was really taken."""
    ends = [event for event in events if event['phase'] == 'end']
    placed = {(x['camera'] == 'a', x['check'], x['phase']) for x in events if 'position' in x}
    answers = [each for event in ends for each in event.get('answers', {}).items()]
    answered = {name for name, entry in answers if entry['answer'] != 'unknown'}
    gated = (x['checks']['fallen'] for x in records if 'fallen' in x.get('checks', ()))
    return {
        'places by motion': (False, 'face', 'end') in placed,
        'places by depth': (True, 'worker', 'start') in placed,
        'close-ups': answered == {'smile', 'head'} and any('description' in x for x in ends),
        'no end is pending': not any('pending' in entry for _, entry in answers),
        'detector as trigger': len({'undetected' in entry for entry in gated}) == 2,
    }


def _sum(robot: Robot, part: str) -> Counter[str]:
    books = (robot.health.get(f'vlm: {part} {name}', {}) for name in CAMERAS)
    counted = ('chunks', 'frames_')
    return sum(
        (Counter({k: int(v) for k, v in b.items() if k.startswith(counted)}) for b in books),
        Counter(),
    )


def _real_answers(records: _Records) -> int:
    own = (r for r in records if r['backend'] == LOCAL and r['status'] == 'ok' and 'by' not in r)
    return sum(('result' in record) + len(record.get('checks', ())) for record in own)


def _known_states(message: DiagnosticArray) -> list[tuple[int, str, str]]:
    stamp = message.header.stamp.sec * SECOND + message.header.stamp.nanosec
    return [(stamp, s.name, s.message) for s in message.status if s.message != 'unknown']


def _unsupported(states: list[list[tuple[int, str, str]]], records: _Records) -> list[str]:
    """Describe the published states that no record of a recent enough frame bears out."""
    stamps = _stamps_of_answers(records)
    # A timeout runs from a frame's arrival, which is a little after its stamp.
    oldest = (TIMEOUT + 1) * SECOND
    lines = []
    for now, name, state in itertools.chain.from_iterable(states):
        earlier = bisect.bisect(stamps[name, state], now)
        age = now - stamps[name, state][earlier - 1] if earlier else math.inf
        if age >= oldest:
            lines.append(
                f'{name} was {state} at {now / SECOND:.1f}, {age / SECOND:.1f} s after that answer'
            )
    return lines


def _stamps_of_answers(records: _Records) -> dict[tuple[str, str], list[int]]:
    """Return the frames that each answer of each check holds for. `records` are as published."""
    stamps: dict[tuple[str, str], list[int]] = defaultdict(list)
    newest: dict[str, int] = defaultdict(int)
    for record in records:
        for check, entry in record.get('checks', {}).items():
            name = f'{record["camera"]}/{check}'
            newest[name] = max(newest[name], record['timestamp'])
            # A close-up's answer is about a thing, so it also holds for the later frames.
            stamp = newest[name] if 'close_up' in record else record['timestamp']
            bisect.insort(stamps[name, entry['answer']], stamp)
    return stamps


if __name__ == '__main__':
    sys.exit(main())
