from collections import Counter
from dataclasses import dataclass, field

REASONS = {
    "late": "the window had closed; raise the metric's `grace` to take older rows",
    "round_closed": "the round had closed",
    "no_round": "no round was opened for that window",
    "future": "the window has not begun; check the sender's clock",
    "misaligned": "the time is not the start of one of the metric's windows",
    "unknown_version": "the service does not know this version of the metric",
    "same_user": "another row of that user was chosen for the window",
    "already_reported": "this producer has already sent that user's report for the window",
    "no_time": "the time is blank",
    "not_a_number": "the value is not a number",
    "empty_row": "nothing in any column",
    "ragged": "more or fewer fields than the other rows",
    "not_json": "not a JSON object",
    "bad_count": "the count is not a whole number of zero or more",
    "clamped": "outside the metric's range, so clamped to it",
    "outside": "outside the metric's bounds, so sent as null reports",
    "over_max_items": "with more than max_items in their set, all of which are then undercounted",
    "unlabelled": "with a label missing or undeclared, so labelled 'other'",
    "no_user": "with a blank user, so each taken for a person of its own",
    "excluded": "on the metric's exclude list, so sent as null reports",
    "truncated": "longer than max_bytes, so truncated",
    "blank": "blank, so sent as null reports",
    "unlisted": "not among the metric's values, so counted as 'other'",
}


@dataclass
class Receipt:
    """What became of the rows given to `Producer.send`. `REASONS` explains each key."""

    sent: int = 0  # acknowledged, and so counted exactly once
    left_out: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)  # sent, but not as they were given
    unconfirmed: int = 0  # on their way when delivery failed

    def add(self, other: Receipt) -> None:
        self.sent += other.sent
        self.left_out += other.left_out
        self.notes += other.notes
        self.unconfirmed += other.unconfirmed
