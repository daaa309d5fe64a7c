import re

_UNITS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_TERM = re.compile(r"([0-9]{1,10})([wdhms])")

DAY = _UNITS["d"]


def parse_duration(text: str) -> int:
    """Seconds in a duration such as `90s`, `7d` or `1h30m`."""
    if not text or _TERM.sub("", text):
        raise ValueError(
            f"{text!r} is not a duration; write a whole number and a unit, as in 30s, 5m, 1h or 7d"
        )
    return sum(int(number) * _UNITS[unit] for number, unit in _TERM.findall(text))


def format_duration(seconds: int) -> str:
    unit = next(unit for unit in "dhms" if seconds % _UNITS[unit] == 0)
    return f"{seconds // _UNITS[unit]}{unit}"
