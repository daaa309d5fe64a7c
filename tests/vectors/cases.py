"""What the test vectors are made from."""

COMPOSED, DECOMPOSED = "caf\xe9", "cafe\u0301"
FAMILY = "\U0001f468\u200d\U0001f469\u200d\U0001f467"

TEXTS = [
    *("", "a", " \t\n\v\f\r\xa0a b\xa0 ", "\u2003a\ufeff", "\x1fa\x85", "a\0b", "\x7f"),
    *(COMPOSED, DECOMPOSED, "\u212b", "\u1112\u1161\u11ab", "q\u0307\u0323", "\ufb01"),
    *("\U0001f600", FAMILY, "\ud83d", "a\ude00b", "\ude00\ud83d"),
    *("Stra\xdfe", "\u1e9e", "\u039f\u0394\u039f\u03a3", "\u03c2", "\u0130I\u0131", "\u13a0\uab70"),
    *(None, True, False, 0, -0.0, 7, 7.0, -1.5, 0.1, 1e-4, 1.5e-5, 1e-100, 1e21, 2**53 - 1),
    *(("0123456789abcdefghij" * 5)[:length] for length in (3, 4, 7, 8, 15, 31, 32, 33, 63, 100)),
]

HASHES = [
    (seed, row, key, count)
    for seed in ("0000000000000000", "001fffffffffffff", "ffffffffffffffff")
    for row, key, count in (
        (0, "0000000000000000", 2),
        (7, "8000000000000001", 65_536),
        (65_535, "ffffffffffffffff", 1 << 24),
    )
]


def _listed(count, epsilon=4, **fields):
    values = [COMPOSED, FAMILY, '"\\\x7f</', *map(str, range(count - 3))]
    return {"kind": "histogram", "epsilon": epsilon, "values": values, **fields}


def _pairs(count, epsilon=4, **fields):
    return _listed(count, epsilon, kind="key_value", range=[-60, 180.5]) | fields


_OPEN = {"kind": "histogram", "epsilon": 4}
_VALUES = [COMPOSED, f" {DECOMPOSED}", FAMILY, 1, "unlisted", "\ud83d", None]
_PAIRS = [
    *([DECOMPOSED, 12.5], [FAMILY, -1000], [1, 1000], ["unlisted", "60"], [COMPOSED, None], None),
    [["1", 170], [COMPOSED, -50], ["1", -60], [FAMILY, 0], ["x", 5], ["y", 100]],
]
_WORDS = [
    *("a", COMPOSED, DECOMPOSED, "STRA\xdfE", "The", "\ud83d", None),
    *("abcdefgh", "abcdefghi", "abcdefg\xe9", "abcde\U0001f600", FAMILY, "abcde\u2026"),
]
_NUMBERS = [0, 1, 0.3, 33.333, 50, 100, 9999.5, -7, 1e300, "12.5", None]
_TOP = {"kind": "heavy_hitters", "epsilon": 4}
_NUMERIC = {"kind": "numeric", "epsilon": 2}

METRICS = {
    "grr": (_listed(5), _VALUES),
    "subset": (_listed(9, 0.5), _VALUES),
    "projective": (_listed(100, 1), _VALUES),
    "rulers": (_listed(100), _VALUES),
    "open": (_OPEN, _VALUES),
    "open_largest_seed": (_OPEN | {"epsilon": 8}, _VALUES),
    "hcms": (_listed(5, mechanism="hcms"), _VALUES),
    "hcms_hashed": (_listed(5, mechanism="hcms", params={"k": 3, "m": 16}), _VALUES),
    "hcms_open": (_OPEN | {"mechanism": "hcms"}, _VALUES),
    "olh": (_OPEN | {"mechanism": "olh"}, _VALUES),
    "subset_open": (_OPEN | {"mechanism": "ss", "params": {"k": 5, "m": 200}}, _VALUES),
    "labelled": (_listed(5, by={"os": ["ios", "other", "web"], "epsilon": [COMPOSED]}), _VALUES),
    "labelled_bits": (_listed(9, 0.5, by={"os": ["web"], "epsilon": ["1"]}), _VALUES),
    "pairs": (_pairs(5), _PAIRS),
    "pairs_padded": (_pairs(5, 1, max_items=3), _PAIRS),
    "pairs_many": (_pairs(60, 1, max_items=2), _PAIRS),
    "pairs_open": (_OPEN | {"kind": "key_value", "range": [0, 100], "max_items": 3}, _PAIRS),
    "pairs_ternary": (_pairs(9, 1, mechanism="pckv-ue"), _PAIRS),
    "words": (_TOP, _WORDS),
    "words_cut": (_TOP | {"epsilon": 8, "max_bytes": 8}, _WORDS),
    "words_folded": (_TOP | {"max_bytes": 8, "casefold": True, "exclude": ["THE"]}, _WORDS),
    "linear": (_NUMERIC | {"range": [0, 100]}, _NUMBERS),
    "log": (_NUMERIC | {"epsilon": 6, "range": [1, 10_000], "scale": "log"}, _NUMBERS),
    "wide": (_NUMERIC | {"range": [1e-5, 1e16], "scale": "log", "bins": 7}, _NUMBERS),
    "one_bit": (_NUMERIC | {"range": [-0.0, 100], "mechanism": "one-bit"}, _NUMBERS),
}

# Sound manifests that no definition resolves to.
ALTERED = {
    "open_largest_seed": {"sections.0.seed": 2**53 - 1},
    "words_cut": {"sections.0.weights": [1] * 7 + [100]},  # mostly whole words, to show the cut
}
LABELS = [{"os": "web", "epsilon": DECOMPOSED}, {"os": "ios"}, {"os": "beos", "epsilon": 1}, {}]

_ALWAYS = 2**32 - 1
REFUSED = [
    ("a value was changed after the fingerprint was taken", "grr", {"values.3": "x"}),
    ("it keeps the truth too often", "grr", {"sections.0.keep": _ALWAYS}),
    *(
        ("its epsilon is understated", name, {"epsilon": round(fields["epsilon"] * 0.9, 2)})
        for name, (fields, _) in METRICS.items()
        if name in ("subset", "projective", "rulers", "hcms", "pairs_padded", "pairs_ternary")
    ),
    ("its inner oracle is dishonest", "open", {"sections.0.inner.keep": _ALWAYS}),
    ("one level is dishonest", "linear", {"sections.0.oracles.1.keep": _ALWAYS}),
    ("it pads less than its threshold assumes", "pairs_padded", {"max_items": 1}),
    ("it never flips", "hcms", {"sections.0.flip": 0}),
    ("it always flips", "hcms", {"sections.0.flip": _ALWAYS}),
    ("a threshold is a fraction", "grr", {"sections.0.keep": 0.5}),
    ("its epsilon is over 20", "grr", {"epsilon": 21.0}),
    ("its window is zero", "grr", {"window": 0}),
    ("its name is a path", "grr", {"name": "../x"}),
    ("its oracle has no room for null", "grr", {"sections.0.items": 6}),
    ("its oracle has no room for the padding", "pairs", {"max_items": 2}),
    ("it has two sections", "grr", {"sections": [{"oracle": "grr", "items": 7, "keep": 9}] * 2}),
    ("it needs too many counters", "open", {"sections.0.rows": 65_536}),
    ("its seed needs all 64 bits", "open", {"sections.0.seed": 2**64 - 1}),
    ("its seed is not exact as a double", "open", {"sections.0.seed": 2**53}),
    ("its order is not a prime", "projective", {"sections.0.prime": 4}),
    ("its geometry is huge", "projective", {"sections.0.polynomial": [1] * 24}),
    (
        "its polynomial has a short cycle",
        "projective",
        {"sections.0.polynomial": [1, 0, 0, 0, 0, 0, 0]},
    ),
    ("a ruler repeats an offset", "rulers", {"sections.0.rulers": [[1, 1]]}),
    ("a ruler's offsets meet after wrapping", "rulers", {"sections.0.rulers": [[0, 102]]}),
    ("its subset is the whole domain", "subset", {"sections.0.size": 11}),
    ("its matrix is not a power of two wide", "hcms", {"sections.0.items": 12}),
    ("its levels do not match max_bytes", "words", {"max_bytes": 8}),
    ("its nodes do not nest", "linear", {"sections.0.nodes.0": 3}),
    ("its range is empty", "pairs", {"range": [1.0, 1.0]}),
    ("its log scale starts at zero", "log", {"range.0": 0.0}),
    ("its labels could name a device", "grr", {"by": {n: list("12345") for n in "abcd"}}),
    ("its format is newer", "grr", {"format": 2}),
    ("it has a field from a newer release", "grr", {"rate": 2}),
    ("its oracle has a field from a newer release", "grr", {"sections.0.rate": 2}),
    ("its oracle is unknown", "grr", {"sections.0.oracle": "constructor"}),
    ("its kind is unknown", "grr", {"kind": "toString"}),
]

_ENTRY = {"fingerprint": "0123456789abcdef", "window": 1_800_000_000, "report": "2a000000"}
UPLOADS = [
    ("00" * 16, [_ENTRY]),
    (
        bytes(range(240, 256)).hex(),
        [_ENTRY, {"fingerprint": "ff" * 8, "window": 2**33, "report": "01000000" + "a5" * 300}],
    ),
]
