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
from vlm_genai_ros.offline.replay.player import replay
from vlm_genai_ros.offline.replay.scouting import open_scout
from vlm_genai_ros.pipeline.answering.backend import Backend
from vlm_genai_ros.scout.scout import make_scout
from vlm_genai_ros.sources.source import OnLoss
from vlm_genai_ros.things.evidence import Evidence
from vlm_genai_ros.things.evidence_folder import EvidenceFolder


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
        Companions(recording)
        folder, evidence = dump_folder(str(dump), is_input) if dump else None, None
        if settings.evidence_path:
            evidence = Evidence()
            if is_input(
                (kept := EvidenceFolder(settings.evidence_path, 'replay')).path / 'any.jpg'
            ):
                raise InputError(f'The evidence would add to the source {recording.given}.')
            evidence.configure(kept, settings.evidence_max_mb)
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

        self.failures, self.is_input = failures, is_input
        self._recording, self._records = recording, records()

    @property
    def refused_frames(self) -> int:
        """How many frames so far were unusable, as with an unknown encoding."""
        return self._recording.refused_frames

    def __next__(self) -> Record:
        return next(self._records)

    def close(self) -> None:
        """Stop, and cancel the requests that were sent ahead."""
        self._records.close()
