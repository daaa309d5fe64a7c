"""A small app that stays open, and lets its user see and stop its statistics.

Type `add TEXT`, `search WORD`, `stats`, `stats send`, `stats off` or `stats on`.
"""

import os
import sys
import time
from pathlib import Path

import hubbub


def stats(client, choice):
    actions = {"off": client.opt_out, "on": client.opt_in, "send": client.flush}
    if choice in actions:
        actions[choice]()
    for report in client.history():
        print(f"{report.window:%F} {report.metric}: epsilon {report.epsilon:g}, {report.status}")
    print("Statistics are", "off." if client.opted_out() else "on.")


def run(client, lines):
    notes = []
    for line in lines:
        action, _, text = line.strip().partition(" ")
        began = time.perf_counter()
        if action == "add":
            notes.append(text)
        elif action == "search":
            print(*(note for note in notes if text.casefold() in note.casefold()), sep="\n")
            client.record("search", text)
        else:
            stats(client, text)
            continue
        client.record("latency_ms", (action, 1000 * (time.perf_counter() - began)))


if __name__ == "__main__":
    url = os.environ.get("STATS_URL", "http://127.0.0.1:8000")
    folder = Path.home() / ".notes" / "stats"
    with hubbub.Client(url, folder, metrics=["search", "latency_ms"]) as client:
        run(client, sys.stdin)
