"""A shape and a colour for each kind of thing."""

from collections.abc import Iterable
from dataclasses import dataclass

from vlm_genai_ros.offline.outputs.pages import colours_of

# SVG paths within 10 units of the origin.
SHAPES = (
    'M-7.5 0a7.5 7.5 0 1 0 15 0a7.5 7.5 0 1 0-15 0z',  # A circle.
    'M-6.5-6.5h13v13h-13z',  # A square.
    'M0-8 8.5 7h-17z',  # A triangle.
    'M0-9 9 0 0 9-9 0z',  # A diamond.
    'M0-9 2.8-3.4 9-2.5 4.5 1.9 5.6 8.1 0 5.2-5.6 8.1-4.5 1.9-9-2.5-2.8-3.4z',  # A star.
    'M0 8 8.5-7h-17z',  # A triangle on its tip.
    'M-3-8h6v5h5v6h-5v5h-6v-5h-5v-6h5z',  # A cross.
    'M-7.5-7.5h15L3 0l4.5 7.5h-15L-3 0z',  # An hourglass.
    'M-8.5 5V3a8.5 8.5 0 0 1 17 0v2z',  # A dome.
)


@dataclass(frozen=True)
class Kind:
    """A check, or one of its choices. `shape` is an index into `SHAPES`."""

    check: str
    choice: str
    shape: int
    colour: str

    @property
    def name(self) -> str:
        """What the page calls it."""
        return f'{self.check}: {self.choice}' if self.choice else self.check


def kinds_of(pairs: Iterable[tuple[str, str]]) -> dict[tuple[str, str], Kind]:
    """Return the kind of each check and choice. They are sorted, so that rounds look alike."""
    # A choice such as "red" gets the colour that it names.
    named = {pair: pair[1] or pair[0] for pair in sorted(set(pairs))}
    colours = colours_of(named.values())
    return {
        pair: Kind(*pair, shape=number % len(SHAPES), colour=colours[word])
        for number, (pair, word) in enumerate(named.items())
    }
