"""Numbers and lists as parts of sentences."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    """Write a number with its noun, such as "2,000 things"."""
    return f'{count:,} {noun}' if count == 1 else f'{count:,} {noun}s'


def listed(parts: Iterable[str]) -> str:
    """Join words with commas and a last "and"."""
    *first, last = list(parts) or ['']
    return f'{", ".join(first)} and {last}' if first else last


def share(part: float) -> str:
    """Write a share as a percentage, which is 0% or 100% only if that is exact."""
    if 0 < part < 0.01:
        return 'under 1%'
    return 'over 99%' if 0.99 < part < 1 else f'{min(part, 1):.0%}'


def sentence(text: object) -> str:
    """Give another program's message a full stop, if it lacks one."""
    text = str(text).strip()
    return text if text.endswith(('.', '!', '?')) else f'{text}.'
