"""The nodes' entry points. They take over Ctrl-C before the slow imports begin."""

import importlib
import signal
import sys


def vlm_node() -> int:
    """Run the node that asks the model."""
    return _run('vlm.node', 'VlmNode')


def overlay_node() -> int:
    """Run the node that draws answers on frames."""
    return _run('overlay_node', 'OverlayNode')


def source_node() -> int:
    """Run the node that plays a source as a camera."""
    return _run('source_node', 'SourceNode')


def _run(module: str, name: str) -> int:
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, frame: signals.append(received))
    try:
        from vlm_genai_ros.ros.spin import run_node

        node_type = getattr(importlib.import_module(f'vlm_genai_ros.ros.{module}'), name)
    except ImportError as error:
        fix = 'Source your ROS 2 distribution, run make setup, and build the package again.'
        print(f'{error}, in {sys.executable}. {fix}', file=sys.stderr)
        return 2
    status = run_node(node_type, lambda: bool(signals))
    # A second Ctrl-C, as launch sends, must not kill a process that is on its way out.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    return status
