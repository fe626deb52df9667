"""Pairs the rows of a table of costs with its columns."""

import numpy as np


def assign(costs: np.ndarray, most: float) -> dict[int, int]:
    """Return the column of each row that gets one. A row that stays alone costs `most`."""
    # Importing SciPy is slow, and only checks that give boxes need it.
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(np.minimum(costs, most))
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return {row: column for row, column in pairs if costs[row, column] < most}
