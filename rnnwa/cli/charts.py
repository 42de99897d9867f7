"""Charts made of characters, for tables on a terminal."""

_EIGHTHS = " ▏▎▍▌▋▊▉"


def bar(share: float, width: int) -> str:
    """A bar that is `width` characters long when the share is 1."""
    whole, eighths = divmod(round(8 * width * min(max(share, 0), 1)), 8)
    return ("█" * whole + _EIGHTHS[eighths]).rstrip()
