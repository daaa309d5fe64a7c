"""A command-line tool that lives for a moment, and reports how it is used.

python count.py words FILE
"""

import argparse
import os
import sys
from pathlib import Path

import hubbub

COUNTERS = {"lines": bytes.splitlines, "words": bytes.split, "bytes": bytes}


def count(client, what, path):
    content = path.read_bytes()
    client.record("command", what)
    client.record("file_kb", len(content) / 1000)
    return len(COUNTERS[what](content))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=COUNTERS)
    parser.add_argument("file", type=Path)
    options = parser.parse_args()
    # Today's sample is saved on leaving, and the first run on a later day sends its report.
    with hubbub.Client(
        os.environ.get("STATS_URL", "http://127.0.0.1:8000"),
        metrics=["command", "file_kb"],
        labels={"os": sys.platform},
        enabled=False if os.environ.get("CI") else None,
    ) as client:
        print(count(client, options.what, options.file))
        if os.environ.get("STATS_NOW"):  # to see it arrive without waiting a day
            client.flush()


if __name__ == "__main__":
    main()
