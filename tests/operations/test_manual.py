import re

from hubbub_aggregator.settings import ROLES
from tests.servers import ROOT, hubbub


def test_the_operations_page_has_every_option_and_role_of_serve():
    page = (ROOT / "docs/operations.md").read_text()
    options = set(re.findall(r"(?m)^  (--[a-z-]+)", hubbub("serve", "--help").stdout))
    assert set(re.findall(r"(?m)^\| `([a-z-]+)` ", page)) == options | set(ROLES)
