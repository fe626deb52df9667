"""Puts a labelling page together, with the scout if there is one, and serves it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.offline.labelling.previews import Previews
from vlm_genai_ros.offline.labelling.scouting import Scouting
from vlm_genai_ros.offline.labelling.server import LabelServer
from vlm_genai_ros.offline.labelling.session import Session, summary
from vlm_genai_ros.offline.labelling.standing import left_out, teach_command
from vlm_genai_ros.offline.labelling.workbook import Workbook
from vlm_genai_ros.offline.labels.editing import LabelFile
from vlm_genai_ros.offline.labels.label_set import choices_of, implied_topic
from vlm_genai_ros.offline.recordings.embedding_cache import CachedEncoder
from vlm_genai_ros.offline.recordings.recording import inputs_of, open_recordings
from vlm_genai_ros.settings.fields import Settings

# Seconds between the server's looks for the end of the session, so that Ctrl-C feels immediate.
_POLL_SECONDS = 0.05


class Page:
    """A labelling page that is being served at `url`, on the loopback `port`."""

    def __init__(self, server: LabelServer) -> None:
        self.url = server.url
        self.port = server.server_port
        self._session = server.session

    def wait(self) -> None:
        """Serve until Ctrl-C, which raises `KeyboardInterrupt`."""
        threading.Event().wait()

    def standings(self) -> list[dict[str, Any]]:
        """Return how far each check has come.

        Each has its `name`, the `count` of its rows, the `frames` that teach and their `goal`, how
        many of each answer it `lacks` to be taught, whether that is `enough`, and `advice`. For a
        check with boxes, `frames` are those with boxes, and it `lacks` things of a choice.
        """
        return [summary(standing) for standing in self._session.workbook.standings()]

    def next_command(self) -> str:
        """Return the command that teaches the checks which have enough labels, or nothing."""
        return teach_command(self._session.command, self._session.workbook.standings())

    def left_out(self) -> str:
        """Say which checks that command leaves out, and what each lacks."""
        return left_out(self._session.workbook.standings())


@contextmanager
def serve(session: Session, port: int) -> Iterator[Page]:
    """Serve the session's page from a thread."""
    with LabelServer(session, port) as server:
        threading.Thread(target=server.serve_forever, args=[_POLL_SECONDS], daemon=True).start()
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
        encoder = None
        no_scout = ''
        try:
            encoder = stack.enter_context(closing(CachedEncoder(settings)))
        except InputError as error:
            # The page works without a scout, unless the user has named one.
            if settings.scout_model:
                raise
            no_scout = str(error)
        scout_size = encoder.size if encoder else None
        previews = stack.enter_context(closing(Previews(recordings, scout_size)))
        workbook = Workbook(previews, file)
        scouting = None
        if encoder:
            scouting = stack.enter_context(closing(Scouting(previews, settings, encoder)))
        yield Session(
            previews=previews,
            workbook=workbook,
            command=command,
            scouting=scouting,
            no_scout=no_scout,
        )
