"""The page of a list."""

from vlm_genai_ros.offline.rounds.report import Report


def render(report: Report) -> str:
    """Return the page. The cards' pictures are files beside it, with their boxes drawn."""
    return ''
