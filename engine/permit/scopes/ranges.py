"""How far a range of approved numbers reaches."""

from collections.abc import Sequence

# Distances are counted in mean gaps between the approved numbers, so they shrink as evidence grows.
_STRAY_GAPS = 8
_JUST_BEYOND_GAPS = 4
_NEAR_SHARE = 0.1
_FIRM = 5


def cluster(points: Sequence[float], around: float) -> Sequence[float]:
    """The run of sorted points nearest to `around`, without strays."""
    while split := _split(points):
        lower, upper = points[:split], points[split:]
        points = lower if around - lower[-1] <= upper[0] - around else upper
    return points


def is_near(number: float, points: Sequence[float], gaps: int = _JUST_BEYOND_GAPS) -> bool:
    """Whether a number is among the sorted points or just beyond them."""
    low, high = points[0], points[-1]
    if low <= number <= high:
        return True
    # Zero and the other sign mean something else however close they are: `replicas: 0`, a negative refund.
    if number <= 0 < low or number < 0 <= low or high < 0 <= number:
        return False
    edge = low if number < low else high
    spread = high - low if len(points) > 1 else abs(edge)
    step = 1 if isinstance(number, int) else 0
    return abs(number - edge) <= max(spread * gaps / len(points), abs(edge) * _NEAR_SHARE, step)


def _split(points: Sequence[float]) -> int | None:
    """Where to cut off one stray, or two if the rest is firm: two slips can fall close together."""
    for strays, rest in ((1, 1), (2, _FIRM)):
        if len(points) < strays + rest:
            break
        if not is_near(points[-strays], points[:-strays], _STRAY_GAPS):
            return len(points) - strays
        if not is_near(points[strays - 1], points[strays:], _STRAY_GAPS):
            return strays
    return None
