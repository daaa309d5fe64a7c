import re

import yaml

from tests.operations.programs import output
from tests.servers import ROOT

FOLDER = ROOT / "dashboards"
GROUPS = yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"]
ALERTS = {rule["alert"] for group in GROUPS for rule in group["rules"]}


def test_promtool_passes_the_rules_and_the_configuration():
    assert "SUCCESS" in output("promtool", "test", "rules", FOLDER / "alerts.test.yaml")
    output("promtool", "check", "config", "--syntax-only", FOLDER / "prometheus.yaml")


def test_every_alert_is_tested_both_firing_and_quiet():
    tests = yaml.safe_load((FOLDER / "alerts.test.yaml").read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    for firing in (True, False):
        assert {case["alertname"] for case in cases if ("exp_alerts" in case) == firing} == ALERTS


def test_the_operations_page_says_what_to_do_on_each():
    page = (ROOT / "docs/operations.md").read_text()
    assert set(re.findall(r"(?m)^\| `(Hubbub\w+)` ", page)) == ALERTS
