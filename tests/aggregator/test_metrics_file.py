import pytest

from hubbub_aggregator.metrics_file import read_metrics
from hubbub_sketches import DefinitionError
from hubbub_sketches.parsing import resolve


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "m.yaml").write_bytes(text.encode(encoding))
    return {name: resolve(name, d) for name, d in read_metrics(tmp_path / "m.yaml").items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_stay_as_typed(tmp_path, encoding):
    text = "metrics:\r\n  m: {kind: histogram, epsilon: 4, values: [NO, 007, 1.10, null, é]}\r\n"
    assert load(tmp_path, text, encoding)["m"].values == ("NO", "007", "1.10", "null", "é")


def test_a_values_file_is_found_beside_the_metrics_file(tmp_path):
    (tmp_path / "v.txt").write_bytes("\ufeffa\r\n\r\n b \r\na\r\nNA".encode())
    text = "metrics: {m: {kind: histogram, epsilon: 4, values_file: v.txt}}"
    assert load(tmp_path, text)["m"].values == ("a", "b", "NA")


def test_anchors_share_fields(tmp_path):
    text = "metrics:\n  a: &usual {kind: histogram, epsilon: 4}\n  b: {<<: *usual, epsilon: 1}"
    assert [manifest.epsilon for manifest in load(tmp_path, text).values()] == [4, 1]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("epsilon: 4", "kind: is missing; choose from histogram"),
        ("kind: histgram, epsilon: 4", "did you mean 'histogram'"),
        ("kind: histogram", "epsilon: is missing; add"),
        ("kind: histogram, epsilon: 0", "epsilon: should be greater"),
        ("kind: histogram, epsilon: .nan", "epsilon: "),
        ("kind: histogram, epsilon: 4, valeus: [a]", "valeus: .* did you mean 'values'"),
        ("kind: histogram, epsilon: 4, values: [a, a]", "values: lists 'a' twice"),
        ("kind: histogram, epsilon: 4, values: a", "values: must be a list"),
        ("kind: histogram, epsilon: 4, values_file: no.txt", "values_file: cannot read"),
        ("kind: histogram, epsilon: 4, window: 60", "window: .* as in 30s"),
        ("kind: histogram, epsilon: 4, retention: 1d", "retention: .* raise retention"),
        ("kind: histogram, epsilon: 4, mechanism: rapor", "mechanism: .* did you mean 'rappor'"),
        ("kind: histogram, epsilon: 4, params: {k: 4}", "params.k: is not a setting"),
        ("kind: histogram, epsilon: 4, mechanism: hcms, params: {m: 1000}", "params.m: .* 1024"),
        ("kind: histogram, epsilon: 4, mechanism: cms, params: {k: 65536}", "params: .* limit"),
    ],
)
def test_a_mistake_names_the_metric_the_field_and_the_fix(tmp_path, fields, message):
    with pytest.raises(DefinitionError, match=f"^metric 'm': .*{message}"):
        load(tmp_path, f"metrics: {{m: {{{fields}}}}}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "declares no metrics"),
        ("metrics:\n  a: {}\n  a: {}", "'a' is given twice"),
        ("metrics:\n\ta: 1", "not valid YAML"),
        ("metrics:\n  a: {}\nb: {}", "'b' stands outside"),
        ("metrics:\n  a:", "needs its fields"),
        ("metrics: {é: {}}", "not UTF-8"),
    ],
)
def test_a_malformed_file_is_named(tmp_path, text, message):
    with pytest.raises(DefinitionError, match=message):
        load(tmp_path, text, "cp1252")
