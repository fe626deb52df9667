"""Tells the moments apart in one camera's scores, which are given with their times."""

from collections.abc import Collection

import numpy as np
from scipy.ndimage import grey_closing, maximum_filter1d
from scipy.signal import find_peaks

from vlm_genai_ros.settings.cameras_and_checks import RELEASE

# Frames this close in time are not two distinct moments.
_NEAR_SECONDS = 3.0
# A drop of the score parts two moments if it is this deep, and lasts as long as ends an event.
_DIP = 0.01
# A lesser moment needs a drop of only so many frames, which is more than one blurred frame.
_BRIEF_FRAMES = 2
# Such a brief drop must be deeper than a lasting one.
_BRIEF_DIP = 2 * _DIP
# A folder's pictures may be unrelated, so they are one moment only if they are this alike.
_ALIKE = 0.9


def distinct_peaks(
    times: np.ndarray, scores: np.ndarray, top: int, looks: np.ndarray | None = None
) -> list[int]:
    """Return the best frames, of which no two are one moment.

    A frame belongs to a better one's moment until the score between them has fallen halfway to the
    usual score. So a thing that stays in view for a minute is found once.
    """
    reach = _reach(times)
    steady = maximum_filter1d(scores, 2 * reach + 1, mode='nearest')
    bridged = _bridged(times, scores)
    usual = np.median(scores)
    heights = scores - usual
    parting = scores - np.maximum(heights / 2, _DIP)
    left = np.ones(len(scores), bool)
    peaks: list[int] = []
    while len(peaks) < top and left.any():
        peaks.append(peak := int(np.where(left, scores, -np.inf).argmax()))
        before = np.minimum.accumulate(steady[peak::-1])[:0:-1]
        lowest = np.concatenate([before, np.minimum.accumulate(steady[peak:])])
        # The empty footage around a sighting is not part of it, but a faint frame within it is.
        belongs = (bridged > min(usual + _DIP, scores[peak] - _DIP)) | (heights.max() <= _DIP)
        joined = belongs & (lowest > parting)
        same = joined | (np.abs(times - times[peak]) <= _NEAR_SECONDS)
        left &= ~same if looks is None else ~(same & (looks @ looks[peak] >= _ALIKE))
        left[peak] = False
    return peaks


def lesser_peaks(scores: np.ndarray, distinct: Collection[int]) -> list[int]:
    """Return the peaks that only a brief drop parts from a better one, best first.

    Such a peak may be another thing right behind the first, or the same thing again.
    """
    closed = np.pad(grey_closing(scores, _BRIEF_FRAMES, mode='nearest'), 1, 'minimum')
    _, found = find_peaks(closed, height=np.median(scores), prominence=_BRIEF_DIP, plateau_size=1)
    plateaus = map(range, found['left_edges'] - 1, found['right_edges'])
    peaks = [
        max(plateau, key=scores.__getitem__)
        for plateau in plateaus
        if not any(index in plateau for index in distinct)
    ]
    return sorted(peaks, key=lambda peak: -scores[peak])


def spans(times: np.ndarray, scores: np.ndarray, peaks: Collection[int]) -> dict[int, range]:
    """Return each peak's frames, until the score is halfway down. Peaks within them share them."""
    bridged = _bridged(times, scores)
    usual = np.median(scores)
    found = {}
    for peak in peaks:
        low = np.flatnonzero(bridged < min((scores[peak] + usual) / 2, scores[peak] - _DIP))
        first = low[low < peak].max(initial=-1) + 1
        stop = low[low > peak].min(initial=len(times))
        # A peak beyond the drop is another moment, and takes none of this one's frames.
        before = ((other + peak) // 2 + 1 for other in peaks if first <= other < peak)
        after = ((other + peak) // 2 + 1 for other in peaks if peak < other < stop)
        found[peak] = range(max(before, default=first), min(after, default=stop))
    return found


def _reach(times: np.ndarray) -> int:
    """Return how many frames on each side make up half of an event's `release`."""
    step = float(np.median(np.abs(np.diff(times)))) if len(times) > 1 else 0.0
    return min(int(RELEASE / 2 / step), len(times)) if step else 0


def _bridged(times: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the scores without the drops that would not end an event."""
    return grey_closing(scores, 2 * _reach(times) + 1, mode='nearest')
