"""A real Kubernetes API server. It has no nodes, so it validates and stores, and runs nothing."""

import base64
import json
import subprocess
from contextlib import contextmanager

from tests.conftest import installed
from tests.operations.containers import Container
from tests.operations.programs import output, running
from tests.servers import free_port
from tools.services import listening

_TOKEN = "the-test-administrator"


@contextmanager
def api_server(folder):
    """Yields a function that runs kubectl against it."""
    key, tokens, config = folder / "accounts.key", folder / "tokens.csv", folder / "kubeconfig"
    output("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key)
    tokens.write_text(f"{_TOKEN},admin,1,system:masters\n")
    config.touch()
    etcd_port, port = free_port(), free_port()
    store = f"http://127.0.0.1:{etcd_port}"
    etcd = [
        installed("etcd"),
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
    ]
    server = [
        installed("kube-apiserver"),
        f"--etcd-servers={store}",
        f"--secure-port={port}",
        f"--cert-dir={folder}",
        f"--token-auth-file={tokens}",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-account-issuer=test",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.0.0.0/24",
    ]
    client = [
        f"--kubeconfig={config}",
        f"--cache-dir={folder / 'cache'}",
        f"--server=https://127.0.0.1:{port}",
        f"--certificate-authority={folder / 'apiserver.crt'}",
        f"--token={_TOKEN}",
    ]

    def is_ready():
        probe = [installed("kubectl"), *client, "get", "--raw=/readyz"]
        return listening(port) and not subprocess.run(probe, capture_output=True).returncode

    with (
        running(etcd, folder / "etcd.log", lambda: listening(etcd_port)),
        running(server, folder / "apiserver.log", is_ready),
    ):
        yield lambda *arguments, **options: output("kubectl", *client, *arguments, **options)


class Applied:
    """An overlay's objects, as the API server holds them."""

    def __init__(self, listing):
        self.objects = json.loads(listing)["items"]

    def of(self, kind):
        return {o["metadata"]["name"]: o for o in self.objects if o["kind"] == kind}

    @property
    def pods(self):
        owners = self.of("Deployment") | self.of("StatefulSet") | self.of("Job")
        return {name: owner["spec"]["template"] for name, owner in owners.items()}

    def selected(self, selector):
        """The workloads whose pods a label selector picks."""
        allowed = {key: [value] for key, value in selector.get("matchLabels", {}).items()}
        for rule in selector.get("matchExpressions", ()):
            assert rule["operator"] == "In"
            allowed[rule["key"]] = rule["values"]
        return {
            name
            for name, pod in self.pods.items()
            if all(pod["metadata"]["labels"].get(key) in allowed[key] for key in allowed)
        }

    def _secret(self, name):
        data = self.of("Secret")[name]["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def _files(self, volume):
        if "projected" in volume:
            sources = volume["projected"]["sources"]
            return {name: text for one in sources for name, text in self._files(one).items()}
        if "configMap" in volume:
            return self.of("ConfigMap")[volume["configMap"]["name"]]["data"]
        if not (secret := volume.get("secret")):
            return {}
        data = self._secret(secret.get("secretName") or secret["name"])
        return {item["path"]: data[item["key"]] for item in secret.get("items", ())} or data

    def container(self, name):
        """What the kubelet would give it. A name that refers to nothing is a KeyError."""
        pod = self.pods[name]["spec"]
        (container,) = pod["containers"]
        assert "command" not in container
        environment = {}
        for source in container.get("envFrom", ()):
            environment |= self.of("ConfigMap")[source["configMapRef"]["name"]]["data"]
        for variable in container.get("env", ()):
            secret = variable.get("valueFrom", {}).get("secretKeyRef")
            value = self._secret(secret["name"])[secret["key"]] if secret else variable["value"]
            environment[variable["name"]] = value
        volumes = {volume["name"]: self._files(volume) for volume in pod.get("volumes", ())}
        files = {
            f"{mount['mountPath']}/{file}": text
            for mount in container.get("volumeMounts", ())
            for file, text in volumes.get(mount["name"], {}).items()
        }
        return Container(container.get("args", []), environment, files)
