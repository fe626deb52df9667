"""Runs the named benchmarks, or all of them."""

import argparse
import importlib
import os
import platform
import re
from pathlib import Path

# Each benchmark's module and function. Those of the first kind read real recordings.
ON_RECORDINGS = {
    'default-model': 'default_model.default_model',
    'unknown': 'default_model.unknown',
    'pointing': 'pointing.pointing',
    'boxes': 'boxes.boxes',
    'boxes-cost': 'boxes.cost',
    'events': 'events.events',
    'things': 'things.things',
    'detector': 'detector.detector',
    'rounds': 'rounds.rounds',
    'opinions': 'close_ups.opinions',
    'about': 'close_ups.about',
    'positions': 'events.positions',
    'scout-cost': 'scout.cost',
    'scout-memory': 'scout.memory',
    'fixed-camera': 'scout.fixed_camera',
    'fitting': 'scout.fitting',
    'find': 'finding.finding',
    'confirm': 'finding.confirming',
    'first-find': 'finding.first_find',
    'catch': 'events.catch',
    'gate': 'accuracy.gate',
    'live': 'accuracy.live',
    'catch-up': 'accuracy.catch_up',
}
BENCHMARKS = ON_RECORDINGS | {
    'check': 'latency.check',
    'caption': 'latency.caption',
    'overhead': 'latency.overhead',
    'vision': 'model.vision',
    'checks': 'model.checks',
    'sliding': 'model.sliding',
    'attention': 'model.attention',
    'intake': 'intake.intake_cpu',
    'executors': 'intake.executors',
    'fleet': 'intake.fleet',
    'replay': 'recordings.replay',
    'coverage': 'coverage.coverage',
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('names', nargs='*', metavar='NAME', help=', '.join(BENCHMARKS))
parser.add_argument('--data', metavar='DIR', help='the folder with the recordings')
options = parser.parse_args()
if unknown := set(options.names) - set(BENCHMARKS):
    parser.error(f'There is no benchmark {unknown.pop()}. Choose from: {", ".join(BENCHMARKS)}.')
if options.data:
    os.environ['VLM_DATA'] = str(Path(options.data).resolve())
data = importlib.import_module('support.pictures').DATA
cpu = re.search(r'model name\s*: (.*)', Path('/proc/cpuinfo').read_text())
print(f'{cpu[1] if cpu else platform.machine()}, {os.cpu_count()} cores. Median (least to most).')
for name in options.names or BENCHMARKS:
    module, _, function = BENCHMARKS[name].partition('.')
    benchmark = getattr(importlib.import_module(f'tools.bench.{module}'), function)
    print(f'\n{name}: {benchmark.__doc__}', flush=True)
    if name in ON_RECORDINGS and not data.is_dir():
        print(
            '  It needs --data DIR. docs/performance.md says where the recordings are published.'
        )
    else:
        benchmark()
