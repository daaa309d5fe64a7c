import subprocess

import pytest

from tests.conftest import installed
from tests.faults.back_ends import PASSWORD, Broker
from tests.servers import free_port

_PROTOCOLS = "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL"


@pytest.fixture(scope="package")
def certificate(tmp_path_factory):
    """A self-signed certificate for 127.0.0.1, with its key beside it."""
    path = tmp_path_factory.mktemp("tls") / "loopback.crt"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=test"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", path, "-keyout", path.with_suffix(".key")]
    subprocess.run([installed("openssl"), *request, *files], check=True, capture_output=True)
    return path


@pytest.fixture(scope="package")
def broker(tmp_path_factory, certificate):
    """Its `secure_address` wants TLS and a password."""
    installed("java"), installed("redis-server")
    with Broker(tmp_path_factory.mktemp("brokers") / "kafka") as broker:
        broker.secure_address, keys = f"127.0.0.1:{free_port()}", broker.folder / "keys.pem"
        keys.write_text(certificate.with_suffix(".key").read_text() + certificate.read_text())
        for name in ("listeners", "advertised.listeners"):
            broker.settings[name] += f",SASL_SSL://{broker.secure_address}"
        login = "org.apache.kafka.common.security.plain.PlainLoginModule required"
        broker.settings |= {
            "listener.security.protocol.map": _PROTOCOLS,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keys,
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{login} user_hubbub="{PASSWORD}";',
        }
        yield broker.start()
