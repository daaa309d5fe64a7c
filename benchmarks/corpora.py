"""Real populations of strings, as counters. They are read from the folder POPULATIONS names."""

import csv
import re
from collections import Counter

import numpy as np

from tests.servers import POPULATIONS


def shakespeare_lines():
    """The words of each line that has any."""
    lines = (POPULATIONS / "tinyshakespeare.txt").read_text().lower().splitlines()
    return list(filter(None, map(re.compile(r"[a-z]+(?:'[a-z]+)?").findall, lines)))


def shakespeare():
    return Counter(word for line in shakespeare_lines() for word in line)


def names():
    births = Counter()
    for name, _, count in csv.reader((POPULATIONS / "yob2020.txt").read_text().splitlines()):
        births[name] += int(count)
    return births


def domains():
    ranked = (POPULATIONS / "opendns-top-domains.txt").read_text().split()
    return Counter({domain: rank**-1.1 for rank, domain in enumerate(ranked, 1)})


def in_script(words, first_letter):
    """The same words and frequencies, respelled letter for letter in another script."""
    letters = {ord("a") + i: ord(first_letter) + i for i in range(26)}
    return Counter({word.translate(letters): count for word, count in words.items()})


def sample(weights, devices, seed):
    """One string a device, and the sample's own counts."""
    words, chances = np.array(list(weights), object), np.array(list(weights.values()), float)
    drawn = np.random.default_rng(seed).choice(len(words), devices, p=chances / chances.sum())
    counts = np.bincount(drawn, minlength=len(words))
    return words[drawn].tolist(), +Counter(dict(zip(words, counts.tolist(), strict=True)))


def f1(found, truth, k):
    found = list(found)[:k]
    return 2 * len(set(found) & {word for word, _ in truth.most_common(k)}) / (k + len(found))


def zip_codes():
    """States, latitudes and longitudes."""
    rows = list(csv.DictReader((POPULATIONS / "zipcodes.csv").read_text().splitlines()))
    places = np.array([(row["latitude"], row["longitude"]) for row in rows], float)
    return np.array([row["state"] for row in rows], object), *places.T
