"""`hubbub audit` on the bytes of the client's own encoder, and so on Web Crypto's coins."""

import json
import shlex

from tests.conftest import installed
from tests.servers import hubbub

METRICS = """
metrics:
  subset: {kind: histogram, epsilon: 1, values: [a, b, c, d, e, f, g, h, i]}
  hcms: {kind: histogram, epsilon: 1, mechanism: hcms, params: {k: 2, m: 16}}
  pairs: {kind: key_value, epsilon: 1, values: [a, b, c, d, e, f, g, h, i], range: [0, 1]}
  numbers: {kind: numeric, epsilon: 1, range: [0, 1]}
  rappor: {kind: histogram, epsilon: 1, mechanism: rappor}
"""


def test_the_encoder_passes_the_audit(package, tmp_path):
    (file := tmp_path / "metrics.yaml").write_text(METRICS)
    encoder = shlex.join([installed("node"), str(package / "dist/node/encode.js")])
    done = hubbub("audit", file, "--encoder", encoder, "--reports", 30_000, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    *audited, unsupported = json.loads(done.stdout)["metrics"]
    assert 'cannot run the mechanism "rappor"' in unsupported["skipped"]
    for verdict in audited:
        # Reports that said nothing of their values would measure 0.
        assert 0.4 < verdict["measured"] <= 1, verdict
