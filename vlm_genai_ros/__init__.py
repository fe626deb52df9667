"""A ROS 2 node that asks a vision-language model about camera frames. `Vlm` needs no ROS."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = '0.1.0'
__all__ = ['BackendError', 'InputError', 'Record', 'Vlm']

if TYPE_CHECKING:
    from vlm_genai_ros.api.records import Record
    from vlm_genai_ros.api.vlm import Vlm
    from vlm_genai_ros.core.errors import BackendError, InputError
else:
    _HOMES = {
        'BackendError': 'core.errors',
        'InputError': 'core.errors',
        'Record': 'api.records',
        'Vlm': 'api.vlm',
    }

    def __getattr__(name: str) -> object:
        # On first use, since every module of the package imports this one.
        if name not in _HOMES:
            raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
        return getattr(import_module(f'{__name__}.{_HOMES[name]}'), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
