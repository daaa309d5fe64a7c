import re
import shutil

import pytest
import yaml

from dashboards.board import FOLDER
from hubbub.transports.topics import Cluster
from hubbub_aggregator.crowd import METRICS
from hubbub_aggregator.settings import ROLES, ServiceSettings
from tests.operations.cluster import Applied, api_server
from tests.operations.containers import (
    IMAGE_ENVIRONMENT,
    check_counted,
    check_demo,
    every_role,
    send_some,
)
from tests.operations.programs import get, output, prometheus
from tests.servers import KAFKA, ROOT, eventually, hubbub

PRODUCTION = "k8s/overlays/production"


def filled_in(folder):
    """A copy of the manifests, with the secrets that the production overlay asks for."""
    for name in ("k8s", "dashboards"):
        shutil.copytree(ROOT / name, folder / name)
    example = (ROOT / PRODUCTION / "credentials.env.example").read_text()
    credentials = re.sub(r"(?m)^([a-z-]+)=$", r"\1=\1-of-the-test", example)
    (folder / PRODUCTION / "credentials.env").write_text(credentials)
    (folder / PRODUCTION / "kafka.yaml").write_text("security_protocol: PLAINTEXT")
    return folder


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("cluster")) as run:
        yield run


@pytest.fixture(scope="module")
def overlays(kubectl, tmp_path_factory):
    copy, applied = filled_in(tmp_path_factory.mktemp("manifests")), {}
    for name in ("dev", "production"):
        folder = copy / "k8s/overlays" / name
        # Pod security only warns about a Deployment.
        strictly = ["--server-side", "--validate=strict", "--warnings-as-errors"]
        applied[name] = Applied(kubectl("apply", "-k", folder, *strictly, "--output=json"))
    return applied


@pytest.fixture(params=["dev", "production"])
def applied(overlays, request):
    return overlays[request.param]


def test_the_namespace_refuses_what_restricted_pod_security_forbids(kubectl, overlays):
    create = ["create", "deployment", "as-root", "--image=hubbub", "--namespace=hubbub"]
    with pytest.raises(AssertionError, match="would violate PodSecurity"):
        kubectl(*create, "--dry-run=server", "--warnings-as-errors")


def test_every_selector_and_reference_finds_its_pods(applied):
    for name, service in applied.of("Service").items():
        role = name.removesuffix("-pods")
        assert applied.selected({"matchLabels": service["spec"]["selector"]}) == {role}
    budgets = applied.of("PodDisruptionBudget")
    guarded = {name: applied.selected(one["spec"]["selector"]) for name, one in budgets.items()}
    assert guarded == {role: {role} for role in ROLES}
    for name, scaler in applied.of("HorizontalPodAutoscaler").items():
        assert scaler["spec"]["scaleTargetRef"]["name"] == name in ROLES
    for policy in applied.of("NetworkPolicy").values():
        assert applied.selected(policy["spec"]["podSelector"])
    for name in applied.pods:
        applied.container(name)


def test_pods_listen_where_probes_and_services_look(applied):
    assert IMAGE_ENVIRONMENT["HUBBUB_HOST"] == "0.0.0.0"
    for role in ROLES:
        (port,) = applied.pods[role]["spec"]["containers"][0]["ports"]
        assert (port["name"], port["containerPort"]) == ("http", ServiceSettings().port)
        assert not applied.container(role).environment.keys() & {"HUBBUB_HOST", "HUBBUB_PORT"}


def test_an_outage_of_kafka_does_not_take_the_api_out_of_its_service(applied):
    for role in ROLES:
        probe = applied.pods[role]["spec"]["containers"][0]["readinessProbe"]
        assert probe["httpGet"]["path"] == ("/healthz" if role == "api" else "/readyz")


def test_only_uploads_and_manifests_are_exposed(overlays):
    assert not overlays["dev"].of("Ingress")
    production = overlays["production"]
    (ingress,) = production.of("Ingress").values()
    (rule,) = ingress["spec"]["rules"]
    routes = {
        (p["path"], p["pathType"], p["backend"]["service"]["name"]) for p in rule["http"]["paths"]
    }
    assert routes == {("/v1/reports", "Exact", "gateway"), ("/v1/manifest", "Exact", "gateway")}
    to_redis = production.of("NetworkPolicy")["to-redis"]["spec"]["podSelector"]
    given_redis = {
        role for role in ROLES if "HUBBUB_REDIS" in production.container(role).environment
    }
    assert production.selected(to_redis) == given_redis == set(ROLES) - {"gateway"}


def test_aggregators_scale_on_lag_up_to_the_partition_count(overlays):
    production = overlays["production"]
    scaler = production.of("HorizontalPodAutoscaler")["aggregator"]["spec"]
    partitions = production.container("aggregator").environment["HUBBUB_PARTITIONS"]
    assert scaler["maxReplicas"] == int(partitions)
    (rule,) = yaml.safe_load((ROOT / "k8s/prometheus-adapter.yaml").read_text())["rules"][
        "external"
    ]
    assert scaler["metrics"][1]["external"]["metric"]["name"] == rule["seriesQuery"]


def test_production_does_not_build_without_its_secrets(tmp_path):
    (filled_in(tmp_path) / PRODUCTION / "credentials.env").unlink()
    with pytest.raises(AssertionError, match=r"credentials\.env"):
        output("kubectl", "kustomize", tmp_path / PRODUCTION)


def test_the_example_has_only_kafka_settings_that_the_service_takes():
    example = yaml.safe_load((ROOT / PRODUCTION / "kafka.yaml.example").read_text())
    assert Cluster(KAFKA, options=example).options["security_protocol"] == "SASL_SSL"


def test_dev_serves_the_demo_and_loads_every_dashboard(overlays):
    dev = overlays["dev"]
    metrics = dev.container("api").files["/etc/hubbub/metrics.yaml"]
    assert metrics == hubbub("demo", "--print-metrics").stdout, "run `make dashboards`"
    grafana = dev.container("grafana")
    provisioning = grafana.files["/etc/grafana/provisioning/dashboards/hubbub.yaml"]
    (provider,) = yaml.safe_load(provisioning)["providers"]
    for path in FOLDER.iterdir():
        assert grafana.files[f"{provider['options']['path']}/{path.name}"] == path.read_text()
    assert grafana.environment["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"] in grafana.files


def test_dev_containers_carry_the_crowd_to_prometheus(overlays, namespace, tmp_path):
    dev = overlays["dev"]
    containers = {name: dev.container(name) for name in (*ROLES, "crowd")}
    token = dev.container("prometheus").files["/etc/prometheus/scrape-token"]
    with every_role(containers, tmp_path, namespace) as urls:
        pods = {name: urls[name[:-5]] for name in dev.of("Service") if name.endswith("-pods")}
        with prometheus(tmp_path, pods, token) as server:
            check_demo(containers, urls, tmp_path, namespace)
            ready, counted = dict.fromkeys(ROLES, 1), dict.fromkeys(METRICS, 1)
            eventually(lambda: server.query("sum by (role) (hubbub_ready)") == ready)
            eventually(lambda: server.query("count by (metric) (hubbub_reports > 0)") == counted)


def test_production_containers_count_reports_and_pass_their_probes(overlays, namespace, tmp_path):
    production = overlays["production"]
    containers = {role: production.container(role) for role in ROLES}
    with every_role(containers, tmp_path, namespace) as urls:
        send_some(containers, urls, "theme", "dark", 1000)
        check_counted(containers, urls, "theme", 1000)
        for role, url in urls.items():
            (container,) = production.pods[role]["spec"]["containers"]
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                assert get(url + container[probe]["httpGet"]["path"])[0] == 200
