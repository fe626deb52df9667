"""Runs the named benchmarks, or all of them."""

import os
import platform
import re
import sys
from pathlib import Path

from tools.bench import (
    accuracy,
    choices,
    coverage,
    finding,
    intake,
    latency,
    model,
    recordings,
    regions,
    scout,
    teaching,
    variants,
)

BENCHMARKS = {
    'check': latency.check,
    'check-variants': latency.check_variants,
    'caption': latency.caption,
    'overhead': latency.overhead,
    'vision': model.vision,
    'checks': model.checks,
    'sliding': model.sliding,
    'attention': model.attention,
    'intake': intake.intake_cpu,
    'executors': intake.executors,
    'fleet': intake.fleet,
    'replay': recordings.replay,
    'choices': choices.choices,
    'regions': regions.regions,
    'gate': accuracy.gate,
    'variants': variants.variants,
    'scout-variant': variants.scout_variant,
    'wording': variants.wording,
    'bias': variants.bias,
    'live': accuracy.live,
    'coverage': coverage.coverage,
    'taught': teaching.taught_alone,
    'second-opinion': teaching.second_opinion,
    'model-taught': teaching.model_taught,
    'rides': teaching.rides,
    'find': finding.finding,
    'find-again': finding.refinding,
    'scout-cost': scout.cost,
    'scout-memory': scout.memory,
    'reaction': scout.reaction,
    'corridors': scout.corridors,
    'catch': scout.catch,
    'catch-replayed': scout.catch_replayed,
    'cars': scout.cars,
}

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f'There is no benchmark {unknown.pop()}. Choose from: {", ".join(BENCHMARKS)}.')
cpu = re.search(r'model name\s*: (.*)', Path('/proc/cpuinfo').read_text())
print(f'{cpu[1] if cpu else platform.machine()}, {os.cpu_count()} cores. Median (least to most).')
for name in sys.argv[1:] or BENCHMARKS:
    print(f'\n{name}: {BENCHMARKS[name].__doc__}', flush=True)
    BENCHMARKS[name]()
