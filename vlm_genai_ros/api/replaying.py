"""The records of a source, one by one."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing

from vlm_genai_ros.api.arguments import StrPath
from vlm_genai_ros.api.records import Record, published
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.progress import Progress
from vlm_genai_ros.offline.outputs.files import IsInput
from vlm_genai_ros.offline.recordings.companions import Companions
from vlm_genai_ros.offline.recordings.recording import Recording
from vlm_genai_ros.offline.replay.dump import dump_folder, dump_inputs
from vlm_genai_ros.offline.replay.evidence import open_evidence
from vlm_genai_ros.offline.replay.player import replay
from vlm_genai_ros.offline.replay.scouting import open_scout
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.scout.scout import make_scout
from vlm_genai_ros.sources.source import OnLoss


class Replay(Iterator[Record]):
    """Answers as it is read. `failures` has the reason for each record in which something failed.

    Making one checks all input, and then loads the model. Closing or dropping it cancels what is
    unfinished.
    """

    def __init__(
        self,
        recording: Recording,
        load_model: Callable[[], Backend],
        whole: bool,
        dump: StrPath | None,
        is_input: IsInput,
        progress: Progress,
        on_loss: OnLoss,
    ) -> None:
        settings = recording.settings
        if whole and recording.is_endless:
            raise InputError('--num-frames needs a source that ends, and not a live camera.')
        if make_scout(settings) and whole:
            raise InputError('The scout looks at single frames, so --num-frames cannot apply.')
        if whole and any(
            check.is_detected
            for own in recording.cameras.values()
            for check in own.checks.values()
        ):
            raise InputError('A detector reports on single frames, so --num-frames cannot apply.')
        Companions(recording)
        folder = dump_folder(str(dump), is_input) if dump else None
        evidence = open_evidence(settings, is_input)
        backend = load_model()
        # The generator holds no reference to this object, so that `break` ends it at once.
        failures: list[str] = []

        def records() -> Generator[Record, None, None]:
            with ExitStack() as stack:
                if folder:
                    stack.enter_context(folder.locked())
                on_frame = stack.enter_context(progress('Replay', recording.expected_frames))
                scout = stack.enter_context(open_scout(settings))
                answers = replay(recording, backend, scout, on_frame, whole, evidence)
                for answered in stack.enter_context(closing(answers)):
                    if folder:
                        dump_inputs(folder, answered)
                    lost = evidence.take_loss() if evidence else ''
                    failures.extend(filter(None, [answered.record.failure or lost]))
                    yield published(answered.record)
            failures.extend(filter(None, [evidence.take_loss() if evidence else '']))
            for loss in recording.losses:
                on_loss(loss)

        self.failures = failures
        self.is_input = is_input
        self._recording = recording
        self._records = records()

    @property
    def refused_frames(self) -> int:
        """How many frames so far were unusable, as with an unknown encoding."""
        return self._recording.refused_frames

    @property
    def unjudged(self) -> list[str]:
        """At the end, how much footage gave a check neither yes nor no, and why."""
        return [each.text for each in self._recording.unjudged]

    @property
    def notes(self) -> list[str]:
        """At the end, what else may explain a missing event."""
        return self._recording.notes

    @property
    def has_failed(self) -> bool:
        """At the end, whether answers failed, or most of the footage went unjudged."""
        return bool(self.failures) or self._recording.has_failed

    def __next__(self) -> Record:
        return next(self._records)

    def close(self) -> None:
        """Stop, and cancel the requests that were sent ahead."""
        self._records.close()
