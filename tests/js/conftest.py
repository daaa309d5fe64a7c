import json
import subprocess

import pytest

from tests.conftest import installed
from tests.servers import ROOT


@pytest.fixture(scope="session")
def package():
    """The folder of the built JavaScript client."""
    installed("npm")
    subprocess.run(["make", "--silent", "js"], cwd=ROOT, check=True)
    return ROOT / "producers" / "js"


@pytest.fixture
def node(package):
    """Runs a script's body on `given`, with `load` for the client's modules. Returns its result."""

    def run(body, given):
        script = f"""
            import {{ json }} from "node:stream/consumers";
            const load = (name) => import(`{(package / "dist").as_uri()}/${{name}}.js`);
            const given = await json(process.stdin);
            console.log(JSON.stringify(await (async () => {{ {body} }})()));
        """
        command = [installed("node"), "--input-type=module", "-e", script]
        return json.loads(subprocess.check_output(command, input=json.dumps(given).encode()))

    return run
