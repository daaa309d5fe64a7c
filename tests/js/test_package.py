import gzip
import json
import subprocess

from tests.conftest import installed
from tests.servers import answer_with

APP = """
import { Client, type Report } from "hubbub-client";

const client = new Client("URL", { stateDir: "state", enabled: true });
client.record("delay", ["JFK", 12.5]);
// @ts-expect-error
export const wrong = () => client.record("delay", new Date());
await client.flush(60_000);
const reports: Report[] = await client.history();
console.log(reports[0].status);
"""


def test_the_bundle_is_under_15_kb(package):
    assert len(gzip.compress((package / "dist" / "hubbub.min.js").read_bytes())) < 15_000
    assert "dependencies" not in json.loads((package / "package.json").read_text())


def test_the_lock_file_names_no_registry(package):
    locked = json.loads((package / "package-lock.json").read_text())["packages"]
    assert [name for name, entry in locked.items() if "resolved" in entry] == []


def test_a_typed_app_runs_on_the_packed_archive(package, tmp_path, serve, embedded):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    delay = {"kind": "key_value", "epsilon": 4, "values": ["JFK"], "range": [0, 60]}
    url, npm = serve(embedded, {"delay": delay}), installed("npm")
    archive = run(npm, "pack", "--silent", "--ignore-scripts", package)
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "app.ts").write_text(APP.replace("URL", url))
    run(npm, "install", "--offline", "--no-audit", f"./{archive}")
    run(
        package / "node_modules/.bin/tsc",
        "--strict",
        "--skipDefaultLibCheck",
        "--module",
        "nodenext",
        "app.ts",
    )
    assert run(installed("node"), "app.js") == "sent"
    assert answer_with(url, "delay/key-values", 1)

    encoder = tmp_path / "node_modules/.bin/hubbub-encode"
    misused = subprocess.run([encoder], input="[]", capture_output=True, text=True)
    assert (misused.returncode, "standard input must be" in misused.stderr) == (1, True)
