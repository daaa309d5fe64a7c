import re
import subprocess

from playwright.sync_api import expect

from tests.page.reading import panel
from tests.servers import HUBBUB


def test_the_demo_points_first_to_a_page_with_a_past(page, visit):
    command = [*HUBBUB, "demo", "--port", "0", "--seconds", "120"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            visit(re.fullmatch(r"Open the live page at (\S+)/\n", demo.stdout.readline())[1])
            expect(panel(page, "Over time").locator(".point")).to_have_count(5 * 8)
            expect(panel(page, "What rose or fell").locator(".rose").first).to_be_visible()
        finally:
            demo.terminate()
            demo.communicate(timeout=60)
