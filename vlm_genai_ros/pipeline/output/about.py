"""The answer of a check that is `about` another, over all of that one's things in view."""

from collections.abc import Mapping
from dataclasses import replace

from vlm_genai_ros.core.record import NO, UNKNOWN, YES, CheckAnswer, FoundBox, Outcome
from vlm_genai_ros.pipeline.answering.states import CheckStates
from vlm_genai_ros.settings.about import lineage
from vlm_genai_ros.settings.cameras_and_checks import Camera, Check
from vlm_genai_ros.things.geometry import Geometry
from vlm_genai_ros.things.inquiries import Inquiries
from vlm_genai_ros.things.inquiry import Inquiry


class AboutStates:
    """Moves the states of one camera's checks that are about others."""

    def __init__(self, states: CheckStates, inquiries: Inquiries, geometry: Geometry) -> None:
        self._states = states
        self._inquiries = inquiries
        self._geometry = geometry
        # The latest answer of each check that others are about, and when its frame was seen.
        self._found: dict[str, tuple[CheckAnswer, float]] = {}
        self._model: str | None = None

    def add_frame(
        self, answers: Mapping[str, CheckAnswer], camera: Camera, seen: float, now: float
    ) -> dict[str, CheckAnswer]:
        """Take a frame's answers. Return those of the checks that are about them."""
        about: dict[str, CheckAnswer] = {}
        for name in {check.about: None for check in camera.checks.values()}:
            if name in answers and (name not in self._found or seen >= self._found[name][1]):
                self._found[name] = (answers[name], seen)
                about |= self._observe(name, answers[name], camera, seen, now)
        return about

    def renew(self, camera: Camera, model: str, now: float) -> None:
        """Take note that a model has answered about a thing."""
        self._model = model
        for name, (found, seen) in self._found.items():
            self._observe(name, found, camera, seen, now)

    def forget(self) -> None:
        """Wait for the next frame."""
        self._found.clear()

    def _observe(
        self, about: str, found: CheckAnswer, camera: Camera, seen: float, now: float
    ) -> dict[str, CheckAnswer]:
        answers: dict[str, CheckAnswer] = {}
        for name, check in camera.checks.items():
            if check.about == about:
                entry = _answer_about(name, camera.checks, found, self._inquiries)
                entry = self._geometry.with_bearing(entry, camera)
                outcome = Outcome(checks={name: entry}, model=self._model)
                answers |= self._states.observe(outcome, camera.checks, seen, now)
                answers |= self._observe(name, answers[name], camera, seen, now)
        return answers


def _answer_about(
    name: str, checks: Mapping[str, Check], found: CheckAnswer, inquiries: Inquiries
) -> CheckAnswer:
    """Return it for a frame, in which `found` is the other check's answer with its state.

    It is yes if that holds for any thing, and no only if the model has said so of each.
    """
    check = checks[name]
    if found.error:
        return CheckAnswer(
            UNKNOWN, error=found.error, blind=found.blind, undetected=found.undetected
        )
    # A thing that waits for its second opinion may be real, and has not been asked about.
    if (found.state == found.absent or found.saw_nothing) and not found.doubt:
        return CheckAnswer(UNKNOWN, saw_nothing=True) if check.choices else CheckAnswer(NO)
    events = inquiries.in_view(check.about)
    if raised := {own.spell.id: own.raised[name] for own in events if name in own.raised}:
        return _sighting(raised, found)
    entries = [] if found.doubt else [own.spell.answers[name] for own in events]
    # A thing with no answer from a check in between may yet come to be asked about.
    for between in lineage(name, checks)[1:-1]:
        answers = (own.spell.answers[between] for own in inquiries.in_view(checks[between].about))
        entries += [entry for entry in answers if entry.answer == UNKNOWN]
    if entries and all(entry.answer == NO for entry in entries):
        return CheckAnswer(NO, max(entries, key=lambda entry: entry.probability or 0).probability)
    is_pending = not entries or any(entry.pending for entry in entries)
    return CheckAnswer(UNKNOWN, pending=is_pending or None)


def _sighting(raised: Mapping[str, Inquiry], found: CheckAnswer) -> CheckAnswer:
    """Return the likeliest thing's answer, with the boxes of those that are in this frame."""

    def likelihood(event: str) -> float:
        spell = raised[event].spell
        return spell.best.entry.probability_of(spell.state) or 0.0

    in_frame = {box.event: box for box in found.boxes or ()}
    # A thing that the frame lacks may be gone, so it counts only where there is no other.
    order = sorted(raised, key=lambda event: (event in in_frame, likelihood(event)), reverse=True)
    boxes = tuple(_own_box(in_frame[event], raised[event]) for event in order if event in in_frame)
    best = raised[order[0]].spell
    return CheckAnswer(
        answer=best.state,
        probability=best.best.entry.probability,
        probabilities=best.best.entry.probabilities,
        box=boxes[0].box if boxes else None,
        count=len(boxes) if len(boxes) > 1 else None,
        boxes=boxes or None,
        event=best.id,
    )


def _own_box(box: FoundBox, raised: Inquiry) -> FoundBox:
    entry = raised.spell.best.entry
    return replace(
        box,
        probability=box.probability if entry.probability is None else entry.probability,
        answer=None if entry.answer == YES and not entry.probabilities else entry.answer,
        probabilities=entry.probabilities,
        event=raised.spell.id,
    )
