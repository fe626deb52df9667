"""The node's work as an object: questions, replay, evaluation, teaching and search."""

import os
import threading
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vlm_genai_ros.answering.answerer import Answerer
from vlm_genai_ros.answering.backend import Backend, Reply, Request
from vlm_genai_ros.api.arguments import (
    Paths,
    Schema,
    StrPath,
    names_of,
    read_question,
    with_parameters,
)
from vlm_genai_ros.api.asking import Pictures, answer, chunk_of
from vlm_genai_ros.api.records import Record
from vlm_genai_ros.api.replaying import Replay
from vlm_genai_ros.api.results import Search, Teaching
from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.backends.wrapper import Wrapper
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.progress import Progress, silently
from vlm_genai_ros.evaluation.feed import Feed
from vlm_genai_ros.evaluation.wrappers import Patient
from vlm_genai_ros.imaging.pictures import OpenCvImaging
from vlm_genai_ros.scout.scout import make_scout
from vlm_genai_ros.settings.configuration import at_startup, overlaid
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.params_file import read_params
from vlm_genai_ros.settings.paths import typed_path
from vlm_genai_ros.sources.source import OnLoss, warn

if TYPE_CHECKING:
    from vlm_genai_ros.evaluation.evaluate import Evaluation


class Vlm:
    """A model under the node's parameters: the files', then `values`, then the keywords.

    Bad arguments raise `InputError`. A model or server that fails to answer gives an error record.
    """

    def __init__(
        self,
        values: Mapping[str, Any] | None = None,
        /,
        *,
        params_file: Paths | None = None,
        **parameters: Any,
    ) -> None:
        if not isinstance(values, Mapping | None):
            raise InputError('Give parameters as keywords or a dict, and a file as params_file.')
        self._files = [typed_path(name) for name in names_of(params_file or ())]
        # What `evaluate` calls this run.
        self.name = self._files[-1].stem if self._files else 'default'
        self._values: dict[str, Any] = {}
        for file in self._files:
            self._values = overlaid(self._values, read_params(file))
        for layer in (values or {}, parameters):
            self._values = with_parameters(self._values, layer)
        self._settings = at_startup(self._values, needs_work=False)
        self._answerer = Answerer(OpenCvImaging())
        self._lock = threading.Lock()
        self._backend: Backend | None = None
        self._replays: weakref.WeakSet[Replay] = weakref.WeakSet()

    def __enter__(self) -> 'Vlm':
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def load(self) -> None:
        """Load the model now, and not with the first question."""
        self._model()

    def close(self) -> None:
        """End open replays and free the model, once no other thread is in a call."""
        for each in list(self._replays):
            each.close()
        with self._lock:
            backend, self._backend = self._backend, None
        if backend:
            backend.close()

    def ask(
        self,
        question: str,
        image: Pictures,
        *,
        choices: Iterable[str] | None = None,
        region: Iterable[float] | None = None,
        json_schema: Schema | None = None,
        camera: str = '',
    ) -> Record:
        """Answer a question about an RGB array or an image file, or a list of them as one clip."""
        fields = {'choices': choices, 'region': region, 'json_schema': json_schema}
        asked, _ = read_question({'question': question, 'camera': camera, **fields})
        chunk = chunk_of(image, asked, self._settings)
        return answer(asked, chunk, self._settings, self._model(), self._answerer)

    def replay(
        self,
        source: StrPath,
        *,
        topic: str | None = None,
        num_frames: int | None = None,
        dump_inputs: StrPath | None = None,
        progress: Progress = silently,
        on_loss: OnLoss = warn,
    ) -> Replay:
        """Check all input and load the model, then return the records of the prompt and checks.

        At the end, `on_loss` is told of each part of the source that could not be read.
        """
        settings = self._to_run(for_replay(self._values, num_frames))
        feed = Feed(os.fspath(source), settings, topic)
        make_scout(settings)
        backend, dump = self._model(), Path(dump_inputs) if dump_inputs else None
        if dump:
            dump.mkdir(parents=True, exist_ok=True)
        self._replays.add(made := Replay(feed, backend, bool(num_frames), dump, progress, on_loss))
        return made

    def evaluate(
        self,
        sources: Paths,
        *,
        labels: StrPath,
        output: StrPath,
        against: Sequence['Vlm'] = (),
        topic: str | None = None,
        cache: StrPath | None = None,
        minimums: Sequence[str] = (),
        maximums: Sequence[str] = (),
        progress: Progress = silently,
    ) -> 'Evaluation':
        """Score the checks against labels, and compare with the runs `against`."""
        # SciPy takes a second to import, which the other methods should not pay.
        from vlm_genai_ros.evaluation.evaluate import evaluate

        runs = (self, *against)
        candidates = [(run.name, run._to_run(run._values)) for run in runs]
        for _, settings in candidates:
            make_scout(settings)
        return evaluate(
            _sources(sources),
            os.fspath(labels),
            candidates,
            Path(output),
            topic=topic,
            cache=Path(cache) if cache else None,
            minimums=names_of(minimums),
            maximums=names_of(maximums),
            inputs=[file for run in runs for file in run._files],
            progress=progress,
        )

    def teach(
        self,
        sources: Paths,
        *,
        output: StrPath,
        labels: StrPath | None = None,
        max_labels: int | None = None,
        topic: str | None = None,
        progress: Progress = silently,
    ) -> Teaching:
        """Teach the scout the checks. Without `labels`, the model does the labelling."""
        from vlm_genai_ros.teaching.teach import PARAMS, Course, teach

        folder, file = Path(output), os.fspath(labels) if labels else None
        course = Course(_sources(sources), self._settings, folder, file, max_labels, topic)
        lessons = teach(course, progress)
        return Teaching(
            folder / PARAMS,
            {lesson.name: lesson.taught.question for lesson in lessons},
            {lesson.name: lesson.notes for lesson in lessons},
        )

    def find(
        self,
        text: str,
        sources: Paths,
        *,
        top: int = 10,
        confirm: bool = False,
        output: StrPath | None = None,
        topic: str | None = None,
        progress: Progress = silently,
    ) -> Search:
        """Find the moments that fit a text best. With `confirm`, the model checks each."""
        from vlm_genai_ros.api.finding import search
        from vlm_genai_ros.teaching.findings import for_search

        settings = self._to_run(for_search(self._values, text.strip()))
        model, folder = self._model if confirm else None, Path(output) if output else None
        return search(text, _sources(sources), settings, top, model, folder, topic, progress)

    def _to_run(self, values: Mapping[str, Any]) -> Settings:
        """Return the settings for a job that, unlike a question, needs a prompt or a check."""
        asks = any(c.prompt or c.checks for c in self._settings.active_cameras().values())
        return self._settings if asks and values == self._values else at_startup(values)

    def _model(self) -> Backend:
        with self._lock, ExitStack() as unless_loaded:
            if self._backend is None:
                backend = _Shared(Patient(make_backend(self._settings)), self._settings)
                unless_loaded.callback(backend.close)
                backend.load()
                unless_loaded.pop_all()
                self._backend = backend
            return self._backend


def for_replay(values: Mapping[str, Any], num_frames: int | None) -> dict[str, Any]:
    """Return the parameters under which `num_frames` frames, if given, make one chunk."""
    if num_frames is None:
        return dict(values)
    if num_frames < 1:
        raise InputError('--num-frames must be at least 1.')
    return {**values, 'chunk_size': num_frames, 'chunk_overlap': 0}


class _Shared(Wrapper):
    """Lets no more of the caller's threads at the model than it can take."""

    def __init__(self, inner: Backend, settings: Settings) -> None:
        super().__init__(inner)
        self._room = threading.Semaphore(inner.concurrency(settings))

    def generate(self, request: Request, cancel: threading.Event) -> Reply:
        with self._room:
            return self.inner.generate(request, cancel)


def _sources(given: Paths) -> list[str]:
    if not (names := names_of(given)):
        raise InputError('Give at least one source.')
    return names
