"""Imports OpenVINO without its telemetry, and makes its errors readable."""

import importlib
import os
import re
import sys
from typing import Any

from vlm_genai_ros.core.errors import InputError

TELEMETRY_OFF = {'OPENVINO_TELEMETRY_OPTOUT': '1'}
INSTALL_HINT = 'In the clone, run: make setup, or: pip install ".[openvino]"'


def import_quietly(name: str) -> Any:
    """Import an OpenVINO module. Telemetry is off for this process, and no file is changed."""
    os.environ.update(TELEMETRY_OFF)
    # Older releases do not know the variable. Without this module, they use a silent stub.
    sys.modules.setdefault('openvino_telemetry', None)  # type: ignore[arg-type]
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise InputError(f'Local models need OpenVINO GenAI ({error}). {INSTALL_HINT}') from None


def check_device(device: str) -> None:
    """Refuse a device that this machine does not have, listing those it has."""
    present = import_quietly('openvino').Core().available_devices
    plugin, _, listed = device.partition(':')
    wanted = listed.split(',') if plugin in ('AUTO', 'MULTI', 'HETERO', 'BATCH') else [device]
    for name in filter(None, wanted):
        names = (name, f'{name}.0', name.removesuffix('.0'))
        if not name.startswith('-') and not set(names) & set(present):
            raise InputError(f'There is no device {name}. This machine has: {", ".join(present)}.')


def plain_message(error: Exception) -> str:
    """Return a native error without the source locations that it passed through."""
    text = re.sub(r"(Exception from|Check '.*?' failed at) \S+:\d+:?", '', str(error))
    return ' '.join(text.split())[:600] or ' '.join(str(error).split())[:600]
