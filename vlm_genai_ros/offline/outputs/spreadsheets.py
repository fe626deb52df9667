"""Keeps users' text from becoming a formula."""


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running the cell, and our reader from taking it for a comment."""
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@#'")) else cell
