"""Reads the page as a person would."""

import re


def panel(page, title):
    return page.get_by_role("region", name=title, exact=True)


def tile(page, name):
    return page.locator(".tile", has=page.get_by_text(name, exact=True)).locator(".figure")


def numbers(text):
    """Those in a text, with percentages as fractions."""
    found = re.findall(r"(-?[\d,]*\.?\d+)(%?)", text.replace("\N{MINUS SIGN}", "-"))
    return [float(digits.replace(",", "")) / (100 if unit else 1) for digits, unit in found]


def rows(section):
    """The numbers in each row of a table, by the row's heading."""
    texts = section.locator("tbody tr").evaluate_all(
        """(rows) => rows.map(({ cells: [heading, ...others] }) => [
            (heading.querySelector(":scope > bdi") ?? heading).textContent.trim(),
            others.map((cell) => cell.textContent.replace("95% interval", "")).join(" "),
        ])"""
    )
    return {heading: numbers(text) for heading, text in texts}


def plotted(section):
    return section.locator(".chart").evaluate("(chart) => chart.data")
