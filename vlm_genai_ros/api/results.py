"""What teaching and searching give back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Teaching:
    """The file that starts a node with the taught checks, and by check, how teaching went."""

    params_file: Path
    questions: dict[str, str]
    notes: dict[str, list[str]]


@dataclass(frozen=True)
class Search:
    """The lines of `vlm-genai find`, best first. With `problems`, some footage went unjudged."""

    findings: list[dict[str, Any]]
    problems: list[str]
    sheet: Path | None
