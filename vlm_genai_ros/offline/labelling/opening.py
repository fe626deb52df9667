"""Puts a labelling page together, with the scout if there is one, and serves it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labelling.choosers import Chooser, EvenChooser
from vlm_genai_ros.offline.labelling.doubt_chooser import DoubtChooser
from vlm_genai_ros.offline.labelling.guesses import Guesses
from vlm_genai_ros.offline.labelling.previews import Previews
from vlm_genai_ros.offline.labelling.scout_chooser import ScoutChooser
from vlm_genai_ros.offline.labelling.server import LabelServer
from vlm_genai_ros.offline.labelling.session import Session
from vlm_genai_ros.offline.labels.editing import LabelFile
from vlm_genai_ros.offline.labels.label_set import choices_of, implied_topic
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.recording import inputs_of, open_recordings
from vlm_genai_ros.settings.fields import Settings


class Page:
    """A labelling page that is being served at `url`, on the loopback `port`."""

    def __init__(self, server: LabelServer) -> None:
        self.url, self.port, self._session = server.url, server.server_port, server.session

    def wait(self) -> None:
        """Serve until Ctrl-C, which raises `KeyboardInterrupt`."""
        threading.Event().wait()

    def standings(self) -> list[dict[str, Any]]:
        """Return each check's `name`, with how many labels it has to `teach` and to `score`."""
        return self._session.standings()

    def next_command(self) -> str:
        """Return the command that teaches the checks which have enough labels, or nothing."""
        return self._session.next_command(self.standings())


@contextmanager
def serve(session: Session, port: int) -> Iterator[Page]:
    """Serve the session's page from a thread."""
    with LabelServer(session, port) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield Page(server)
        finally:
            server.shutdown()


@contextmanager
def open_session(
    sources: Sequence[str],
    settings: Settings,
    labels: str | Path,
    topic: str | None = None,
    command: str = '',
) -> Iterator[Session]:
    """Start reading the recordings. The page shows `command` as the next step."""
    if not settings.check_names:
        raise InputError(
            'There is no check to label. Give a --params-file, or for example '
            '-p check_names:=[door] -p checks.door.question:="Is the door open?"'
        )
    file = LabelFile(labels, choices_of(settings))
    topic = topic or implied_topic(file.labels(), settings)
    recordings = open_recordings(sources, settings, topic)
    if inputs_of(recordings)(file.path):
        raise InputError(f'The labels would overwrite the input {file.path}. Give other --labels.')
    with ExitStack() as stack:
        chooser: Chooser
        try:
            encoder = stack.enter_context(closing(CachedEncoder(settings)))
        except InputError as error:
            if settings.scout_model:
                raise
            encoder, chooser = None, EvenChooser(f'The scout can choose better ones. {error}')
        size = encoder.size if encoder else None
        previews = stack.enter_context(closing(Previews(recordings, size)))
        if encoder:
            guesses = Guesses(previews, settings, encoder)
            chooser = DoubtChooser(previews, guesses, ScoutChooser(previews, settings, encoder))
        yield Session(previews, file, stack.enter_context(closing(chooser)), command)
