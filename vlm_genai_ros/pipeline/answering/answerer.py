"""Answers a look: the scout first, then the change gate, and the model for what is left."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, partial

from vlm_genai_ros.core.errors import describe
from vlm_genai_ros.core.frames import SECOND
from vlm_genai_ros.core.record import UNKNOWN, CheckAnswer, Outcome
from vlm_genai_ros.imaging.pictures import Picture, blindness_of
from vlm_genai_ros.pipeline.answering.asking import Asking
from vlm_genai_ros.pipeline.answering.backend import HandOverError, Request
from vlm_genai_ros.pipeline.answering.chooser import Chooser
from vlm_genai_ros.pipeline.answering.gate import ChangeGate
from vlm_genai_ros.pipeline.answering.job import Job
from vlm_genai_ros.pipeline.answering.look import Look, Reason
from vlm_genai_ros.pipeline.answering.scout import SCOUT, Scout, ScoutJob, ScoutResult
from vlm_genai_ros.settings.fields import LOCAL
from vlm_genai_ros.settings.option_keys import generation_options
from vlm_genai_ros.things.opinions import decided, in_doubt, is_doubtful


def scout_first(look: Look, scout: Scout | None) -> tuple[ScoutResult | None, Look]:
    """Give the scout a look's taught checks, unless it has seen the frame. This blocks.

    Return its result if it was asked, and what it leaves to the model.
    """
    unanswered = look.without(look.known).camera.checks
    taught = [name for name, check in unanswered.items() if check.taught]
    if not scout or not taught or look.scouted:
        return None, look
    result = ScoutJob(look.last_frame, look.camera.only(taught), scout).run()
    # No track will settle a doubtful thing in a frame that stands alone, so the model does now.
    doubts = {
        name: in_doubt(entry)
        for name, entry in result.answers.items()
        if entry.boxes and entry.candidates and is_doubtful(entry.candidates[0], unanswered[name])
    }
    result = replace(result, answers={**result.answers, **doubts})
    return result, replace(look.without(result.settled), scouted=result)


class Answerer:
    """Answers the jobs of one camera. It never raises: a failure is the outcome's error."""

    def __init__(self) -> None:
        self._gates: dict[Reason, ChangeGate] = defaultdict(ChangeGate)
        self._reasoning_model: str | None = None
        self.chooser = Chooser()

    def answer(self, job: Job) -> Outcome:
        """Return the answers to the job's prompt and checks. This blocks."""
        known = _unless_blind(job.look)
        outcome = Outcome(presented_as='images')
        result, rest = scout_first(job.look, job.scout)
        rest = rest.without(known)
        if result and job.scout:
            known |= {name: replace(own, by=SCOUT) for name, own in result.settled.items()}
            outcome = replace(outcome, error=result.error, backend=LOCAL, model=job.scout.model)
        if rest.camera.prompt or rest.camera.checks or not known:
            outcome = self._of_model(replace(job, look=rest))
        answers = {**outcome.answers, **known}
        for name, scouts in rest.scouted.answers.items() if rest.scouted else ():
            if name in outcome.answers:
                answers[name] = decided(scouts, answers[name], rest.camera.checks[name])
        checks = {name: answers[name] for name in job.look.camera.checks}
        outcome = replace(outcome, checks=checks or None)
        if job.look.reason in (Reason.CHUNK, Reason.CATCH_UP):
            self.chooser.note(job.look, outcome)
        if job.look.reason is Reason.CATCH_UP:
            self._gates[Reason.CHUNK].forget_if_unlike(outcome)
        return outcome

    def _of_model(self, job: Job) -> Outcome:
        look = job.look
        for reason, gate in list(self._gates.items()):
            if reason is not look.reason:
                gate.give_way_to(look)
        try:
            is_judged = look.camera.checks or look.choices
            if is_judged and (cause := blindness_of(look.last_frame)):
                self._gates.pop(look.reason, None)
                return self._unseen(job, CheckAnswer.unseen(cause))
            if not (job.settings.change_threshold and look.reason.is_routine):
                self._gates.pop(look.reason, None)
                return self._ask_or_hand_over(job)
            return self._gates[look.reason].outcome(job, partial(self._ask_or_hand_over, job))
        except Exception as error:
            return _failed(look, error)

    def _unseen(self, job: Job, unseen: CheckAnswer) -> Outcome:
        """Return the outcome of a blind camera. A caption is still given."""
        look = job.look
        if look.choices:
            return Outcome(error=unseen.error)
        checks = dict.fromkeys(look.camera.checks, unseen)
        outcome = Outcome(presented_as='images')
        if look.camera.prompt:
            outcome = self._ask_or_hand_over(replace(job, look=look.without(checks)))
        return replace(outcome, checks=checks)

    def _ask_or_hand_over(self, job: Job) -> Outcome:
        try:
            return self._ask(job)
        except HandOverError as handed:
            fallback = handed.fallback
        # What the server had already said is dropped, so that a record is one model's.
        try:
            outcome = self._ask(replace(job, backend=fallback))
        except Exception as error:
            outcome = _failed(job.look, error)
        return replace(outcome, backend=fallback.name, model=fallback.model)

    def _ask(self, job: Job) -> Outcome:
        look = job.look
        camera = look.camera
        request_for = cache(partial(_request, job))
        thinks = self._reasoning_model == job.backend.identity
        asking = Asking(job.backend, look.cancel, thinks)
        outcome = Outcome()
        if camera.prompt and look.choices:
            outcome = asking.choice(request_for(tuple(look.region)), look.choices)
        elif camera.prompt:
            outcome = asking.prompt(request_for(tuple(look.region)))

        # Checks on the same pixels follow each other, so that they share a vision pass.
        crops = look.scouted.crops if look.scouted else {}
        views = {name: crops.get(name, check.region) for name, check in camera.checks.items()}
        answers = {
            name: asking.check(name, camera.checks[name], request_for(tuple(views[name])))
            for name in sorted(views, key=views.__getitem__)
        }
        checks = {name: answers[name] for name in camera.checks}
        if asking.thinks:
            self._reasoning_model = job.backend.identity

        errors = [entry.error for entry in checks.values()]
        if not camera.prompt and None not in errors:
            outcome = Outcome(error=next(iter(errors), 'This camera has no prompt and no check.'))
        if asking.replies:
            first = asking.replies[0]
            metrics = {name: round(value, 2) for name, value in first.metrics.items()}
            outcome = replace(
                outcome,
                presented_as=first.presented_as,
                metrics=metrics if job.settings.metrics else None,
            )
        stamps = tuple(frame.stamp for frame in look.frames)
        return replace(outcome, checks=checks or None, frame_timestamps=stamps)


def _unless_blind(look: Look) -> dict[str, CheckAnswer]:
    """Return the known answers. That a detector saw nothing says nothing behind a covered lens."""
    empty = [name for name, entry in look.known.items() if entry.saw_nothing]
    try:
        cause = blindness_of(look.last_frame) if empty else ''
        unseen = CheckAnswer.unseen(cause) if cause else None
    except Exception as error:
        unseen = CheckAnswer(UNKNOWN, error=describe(error))
    return {**look.known, **(dict.fromkeys(empty, unseen) if unseen else {})}


def _request(job: Job, region: tuple[float, ...]) -> Request:
    frames = job.look.frames
    camera = job.look.camera
    longest = job.settings.max_image_size
    size = job.backend.input_size(job.settings)
    return Request(
        pictures=[Picture(each.image, camera.rotation, longest, size, region) for each in frames],
        times=[(each.time - frames[0].time) / SECOND for each in frames],
        prompt=camera.prompt,
        generation=generation_options(job.settings.generation_config),
        settings=job.settings,
        constraint=job.constraint,
    )


def _failed(look: Look, error: Exception) -> Outcome:
    checks = dict.fromkeys(look.camera.checks, CheckAnswer(UNKNOWN))
    return Outcome(error=describe(error), checks=checks or None)
