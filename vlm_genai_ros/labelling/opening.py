"""Puts a session together, with the scout if there is one."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.labelling.choosers import Chooser, EvenChooser
from vlm_genai_ros.labelling.reels import Reels
from vlm_genai_ros.labelling.scouted import ScoutChooser
from vlm_genai_ros.labelling.session import Session
from vlm_genai_ros.labelling.sheet import Sheet
from vlm_genai_ros.scout.cache import CachedEncoder


@contextmanager
def open_session(feeds: Sequence[Feed], labels: str | Path, command: str) -> Iterator[Session]:
    """Start reading the feeds, which share their settings. `command` is the step after this."""
    settings = feeds[0].settings
    sheet = Sheet(labels, {name: check.choices for name, check in settings.checks.items()})
    chooser: Chooser
    try:
        encoder = CachedEncoder(settings)
    except InputError as error:
        if settings.scout_model:
            raise
        encoder, chooser = None, EvenChooser(f'The scout can choose better ones. {error}')
    with closing(Reels(feeds, encoder.size if encoder else None)) as reels:
        if encoder:
            chooser = ScoutChooser(reels, settings, encoder)
        with closing(chooser):
            yield Session(reels, sheet, chooser, command)
