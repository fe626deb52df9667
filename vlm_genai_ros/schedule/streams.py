"""All cameras' streams, with the chunks and questions that wait on them."""

from collections.abc import Callable

from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.intake.intake import Taken
from vlm_genai_ros.intake.timeline import Break
from vlm_genai_ros.schedule.mailbox import Mailbox
from vlm_genai_ros.schedule.output import CameraStream
from vlm_genai_ros.schedule.question_queue import QuestionQueue
from vlm_genai_ros.schedule.questions import Question
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.members import Camera


class Streams(dict[str, CameraStream]):
    """By camera name. The schedule's lock guards it."""

    def __init__(
        self, make: Callable[[Camera, Settings], CameraStream], settings: Settings
    ) -> None:
        super().__init__()
        self.mailbox, self.questions, self.settings = Mailbox(), QuestionQueue(), settings
        self._make = make
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        """Add, change and remove cameras."""
        cameras = settings.active_cameras()
        for name, stream in list(self.items()):
            self._expect_gap_if_idle(name)
            if name not in cameras:
                self.interrupt(stream, 'The camera was removed.')
                self.questions.failures.pop(name, None)
                del self[name]
            elif cameras[name].subscribed_topic != stream.camera.subscribed_topic:
                self.interrupt(stream, "The camera's topic was changed.")
            elif not settings.periodic or not cameras[name].samples_chunks:
                stream.counts.dropped += self.mailbox.discard(name)
        self.settings = settings
        for name, camera in cameras.items():
            if name not in self:
                self[name] = self._make(camera, settings)
            self[name].configure(camera, settings)

    def needs_frames(self, camera: str) -> bool:
        """Say whether anything waits for the camera's frames."""
        return self.settings.periodic or bool(self.questions.about(camera))

    def deliver(self, camera: str, taken: Taken) -> None:
        """Act on a frame: a rewind resets its camera, and its chunk waits for the model."""
        stream = self[camera]
        if taken.after is Break.REWIND:
            self._rewind(stream)
        if taken.frame:
            size = self.settings.chunk_size
            self.questions.offer(camera, taken.frame, size, taken.after is not None)
            if self.settings.periodic:
                stream.lookout.offer(taken.frame)
        if taken.chunk:
            stream.counts.dropped += self.mailbox.put(taken.chunk)

    def admit(self, question: Question) -> None:
        """Let the question wait for its camera's frames, or raise `InputError`."""
        question.camera = question.camera or next(iter(self.settings.active_cameras()))
        if question.camera not in self:
            known = ', '.join(self.settings.camera_names) or 'one, without a name'
            raise InputError(f'Unknown camera {question.camera!r}. The node has: {known}.')
        self._expect_gap_if_idle(question.camera)
        self.questions.add(question)

    def publish_finished(self, stream: CameraStream) -> None:
        """Publish the camera's records whose turn has come, and reply to their triggers."""
        for task, record in stream.publish_finished():
            self.questions.answer(task, record)

    def interrupt(self, stream: CameraStream, reason: str) -> None:
        """Fail the camera's questions, drop its work, and turn its checks unknown."""
        for question in self.questions.about(stream.camera.name):
            self.questions.fail(question, reason)
        self._rewind(stream)
        stream.intake.restart()

    def _rewind(self, stream: CameraStream) -> None:
        self.questions.start_over(stream.camera.name)
        stream.reset()
        stream.counts.dropped += self.mailbox.discard(stream.camera.name)

    def _expect_gap_if_idle(self, camera: str) -> None:
        # The node does not listen to a camera that nothing needs, so that gap is its own.
        self[camera].intake.expects_gap |= not self.needs_frames(camera)
