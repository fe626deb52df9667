"""The settings of one camera and of one check."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from vlm_genai_ros.settings.specs import (
    MAX_CHOICES,
    RATE,
    ROTATION,
    TRANSPORT,
    Cost,
    check_choices,
    check_name,
    check_region,
    check_topic,
    setting,
)
from vlm_genai_ros.settings.values import Rule

RELEASE = 2.0


@dataclass(frozen=True)
class CameraSettings:
    """The parameters under `cameras.<name>`. An empty one takes the node's value."""

    topic: str = setting(
        '', 'Image topic. Empty means image.', cost=Cost.SUBSCRIBE, check=check_topic
    )
    prompt: str = setting('', "Prompt for this camera. Empty means the node's.")
    frame_rate: float | None = setting(
        None, "Frames sampled a second. Empty means the node's.", RATE, cost=Cost.CHUNK
    )
    image_transport: str | None = setting(
        None, "Transport for this camera. Empty means the node's.", TRANSPORT, cost=Cost.SUBSCRIBE
    )
    rotation: int | None = setting(None, "Degrees clockwise. Empty means the node's.", ROTATION)
    depth_topic: str = setting(
        '',
        "Depth for this camera. Empty means the node's.",
        cost=Cost.SUBSCRIBE,
        check=check_topic,
    )


@dataclass(frozen=True)
class Check:
    """The parameters under `checks.<name>`."""

    question: str = setting('', 'A question that yes or no answers, or one of the choices.')
    threshold: float | None = setting(
        None,
        "The model's probability that counts as yes. Empty means the one measured for the model.",
        Rule(float, low=0, high=1),
    )
    confirm: int | None = setting(
        None,
        'Answers in a row that change the state. Empty means a clear one, or a few weak ones.',
        Rule(int, low=1),
    )
    timeout: float | None = setting(
        None,
        'Seconds from the last frame that supports the state until it turns unknown. Empty means '
        '30, and sooner if the camera stops.',
        Rule(float, above=0),
    )
    cameras: tuple[str, ...] = setting(
        (), 'Cameras that the check runs on. Empty means all.', check=check_name
    )
    choices: tuple[str, ...] = setting(
        (),
        'The possible answers. Empty means yes and no.',
        list_of=f'2 to {MAX_CHOICES} texts',
        check_list=check_choices,
    )
    region: tuple[float, ...] = setting(
        (),
        'The part to look at: left, top, right and bottom, as shares of the rotated picture.',
        Rule(float),
        list_of='4 numbers from 0.0 to 1.0',
        check_list=check_region,
    )
    catch: bool = setting(
        False, 'Gives the model the frame since its last look that is most likely a yes.'
    )
    taught: str = setting('', 'A file from vlm-genai teach. The scout answers the check with it.')
    taught_threshold: float | None = setting(
        None,
        "The scout's probability that counts as yes. Empty means the taught file's, which is 0.5.",
        Rule(float, low=0, high=1),
    )
    second_opinion: bool = setting(
        True, 'Lets the model decide where a taught check is in doubt, and audit it.'
    )
    release: float = setting(
        RELEASE, 'Seconds without the thing before its event ends.', Rule(float, low=0)
    )
    when_topic: str = setting(
        '',
        'A Detection2DArray topic. A question is asked only about the frames that it reports. '
        'With no question, its boxes are the answer.',
        cost=Cost.SUBSCRIBE,
        check=check_topic,
    )
    when_classes: tuple[str, ...] = setting(
        (), "The detector's classes that count. Empty means any.", list_of='texts'
    )
    when_score: float = setting(
        0.0, 'The least score of a detection that counts.', Rule(float, low=0, high=1)
    )
    about: str = setting(
        '',
        'Another check, which gives boxes. This one is asked about each of its things, close up.',
        check=check_name,
    )
    describe: str = setting(
        '', 'A prompt that the model answers for each event, on the close-up if there is a box.'
    )

    @property
    def max_age(self) -> float:
        """The seconds for which a frame supports the state."""
        return self.timeout or 30.0

    @property
    def scouted(self) -> bool:
        """Whether the scout answers it, or picks its frames."""
        picks_frames = self.catch and not self.when_topic
        return bool(self.question and not self.about and (self.taught or picks_frames))

    @property
    def is_detected(self) -> bool:
        """Whether a detector answers it, with its boxes."""
        return bool(self.when_topic and not (self.question or self.about))

    @property
    def is_dependent(self) -> bool:
        """Whether its frames come from a detector, or from another check."""
        return bool(self.when_topic or self.about)

    @property
    def asks_model(self) -> bool:
        """Whether the model answers it, and neither the scout nor a detector."""
        return not (self.taught or self.is_detected)

    @property
    def meaning(self) -> tuple[object, ...]:
        """What it asks. An answer holds only for as long as this stays the same."""
        if self.is_detected:
            return self.when_topic, frozenset(self.when_classes), self.region
        return self.question, frozenset(self.choices), self.region, self.about


@dataclass(frozen=True)
class Camera:
    """What holds for one camera, once the node's values are filled in."""

    name: str
    topic: str
    prompt: str
    frame_rate: float
    image_transport: str
    rotation: int
    checks: Mapping[str, Check]
    depth_topic: str = ''

    @property
    def subscribed_topic(self) -> str:
        """The topic with its transport's suffix."""
        return with_transport(self.topic, self.image_transport)

    @property
    def scouted_checks(self) -> dict[str, Check]:
        """The checks that the scout answers, or picks the frames for."""
        return {name: check for name, check in self.checks.items() if check.scouted}

    @property
    def is_scouted(self) -> bool:
        """Whether a check of it needs the scout."""
        return any(check.scouted and not check.when_topic for check in self.checks.values())

    @property
    def has_quick_checks(self) -> bool:
        """Whether the scout or a detector looks at its frames, without waiting for the model."""
        return self.is_scouted or any(check.is_detected for check in self.checks.values())

    @property
    def samples_chunks(self) -> bool:
        """Whether it has a prompt, or a check that needs neither the scout nor a detector."""
        return bool(self.prompt) or not all(
            c.scouted or c.is_dependent for c in self.checks.values()
        )

    @property
    def needs_model(self) -> bool:
        """Whether it has a prompt, or a check that the model answers or describes."""
        return bool(self.prompt) or any(c.asks_model or c.describe for c in self.checks.values())

    @property
    def may_ask_model(self) -> bool:
        """Whether it needs the model, or has a taught check with a second opinion."""
        return self.needs_model or any(c.taught and c.second_opinion for c in self.checks.values())

    def only(self, names: Collection[str]) -> 'Camera':
        """Return it with these checks alone, and no prompt."""
        checks = {name: check for name, check in self.checks.items() if name in names}
        return replace(self, prompt='', checks=checks)

    def without_dependent_checks(self) -> 'Camera':
        """Return it without the checks that wait for a detector or for another check."""
        return replace(self, checks={n: c for n, c in self.checks.items() if not c.is_dependent})

    def for_chunks(self) -> 'Camera':
        """Return it with its prompt, and the checks that need neither scout nor detector."""
        return replace(
            self, checks={n: c for n, c in self.checks.items() if not c.scouted}
        ).without_dependent_checks()


def with_transport(topic: str, transport: str) -> str:
    """Append the transport's name, unless the topic already names one."""
    named = topic.endswith(('/compressed', '/compressedDepth', f'/{transport}'))
    return topic if transport == 'raw' or named else f'{topic}/{transport}'
