"""Time zones, as Java and so Spark spell them."""

from __future__ import annotations

import datetime
import re
import zoneinfo

_OFFSET = re.compile(r"(?:GMT|UTC?)?([+-])(\d\d?)(?::?(\d\d?))?(?::?(\d\d))?")
_SHORT_NAMES = {
    "ACT": "Australia/Darwin",
    "AET": "Australia/Sydney",
    "AGT": "America/Argentina/Buenos_Aires",
    "ART": "Africa/Cairo",
    "AST": "America/Anchorage",
    "BET": "America/Sao_Paulo",
    "BST": "Asia/Dhaka",
    "CAT": "Africa/Harare",
    "CNT": "America/St_Johns",
    "CST": "America/Chicago",
    "CTT": "Asia/Shanghai",
    "EAT": "Africa/Addis_Ababa",
    "ECT": "Europe/Paris",
    "EST": "-05:00",
    "HST": "-10:00",
    "IET": "America/Indiana/Indianapolis",
    "IST": "Asia/Kolkata",
    "JST": "Asia/Tokyo",
    "MIT": "Pacific/Apia",
    "MST": "-07:00",
    "NET": "Asia/Yerevan",
    "NST": "Pacific/Auckland",
    "PLT": "Asia/Karachi",
    "PNT": "America/Phoenix",
    "PRT": "America/Puerto_Rico",
    "PST": "America/Los_Angeles",
    "SST": "Pacific/Guadalcanal",
    "VST": "Asia/Ho_Chi_Minh",
    **dict.fromkeys(["Z", "UT", "UTC", "GMT"], "+00:00"),
}
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
#: Python's dates end with the years 1 and 9999. A zone's offset there is that of two days inside.
_FIRST, _LAST = -62_135_424_000, 253_402_127_999


def _zone(name: str) -> datetime.tzinfo:
    name = _SHORT_NAMES.get(name, name)
    if not (fixed := _OFFSET.fullmatch(name)):
        return zoneinfo.ZoneInfo(name)
    hours, minutes, seconds = (int(digits or 0) for digits in fixed.groups()[1:])
    offset = datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return datetime.timezone(-offset if fixed[1] == "-" else offset)


def on_the_wall(microseconds: int, zone: str) -> int:
    """A moment since 1970, as the clocks of a zone show it."""
    seconds = min(max(microseconds // 1_000_000, _FIRST), _LAST)
    offset = (_EPOCH + datetime.timedelta(seconds=seconds)).astimezone(_zone(zone)).utcoffset()
    return microseconds + (offset or datetime.timedelta()) // datetime.timedelta(microseconds=1)
