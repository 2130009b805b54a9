"""The report, as text and in a browser."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import ab_pymc as ab
from ab_pymc.agnostic import findings as report
from ab_pymc.agnostic.findings import Findings
from ab_pymc.agnostic.result import run_of
from ab_pymc.agnostic.warnings import convergence_warning
from ab_pymc.inference.diagnostics import Diagnostics
from ab_pymc.render.blocks import as_html

NAMES = [
    "<script>window.ran=1</script>",
    '"><img src=x onerror="window.ran=1">',
    "<b>x</b>",
    "W" * 100,
]
# A frame gives a phone's width, which is less than the least that Chromium allows a window.
HARNESS = """<!DOCTYPE html><meta charset="utf-8"><pre id="found"></pre>
<script>
function measure(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const overflow = box => box.scrollWidth - box.clientWidth;
  return {
    overflow: Math.max(...[page.documentElement, ...all("div, pre")].map(overflow)),
    pictures: all("img").filter(picture => picture.naturalWidth > 0).length,
    requests: frame.contentWindow.performance.getEntriesByType("resource").map(r => r.name),
    injected: Boolean(frame.contentWindow.ran) || all("script, [onerror], td *").length > 0,
    text: page.body.innerText,
  };
}
onload = () => found.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(measure));
</script>"""
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars --dump-dom"
)


@pytest.fixture(scope="module")
def findings():
    table = pd.DataFrame(np.random.default_rng(0).random((30, 4)), columns=NAMES)
    result = ab.compare(table, True, method="direct", groups=np.arange(30) // 2, random_seed=7)
    return Findings(run_of(result), result.check(), result.pair(*NAMES[:2], 0.01), command=NAMES[0])


@pytest.fixture(scope="module")
def page(findings):
    open_before = plt.get_fignums()
    page = report.report_page(findings)
    assert plt.get_fignums() == open_before
    return page


def test_the_page_refers_to_nothing_outside_itself(page):
    targets = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert sum(target.startswith("data:image/svg+xml;") for target in targets) == 10
    assert all(target.startswith(("data:", "#")) for target in targets)
    assert not re.search(r"<script|<link|url\(|@import|<b>x", page)
    assert len(page) < 1e6


def test_the_python_call_repeats_the_result(findings, page):
    result = ab.Comparison(findings.run)
    scope = {"table": result.table.to_frame(), "groups": result.table.groups}
    exec(html.unescape(re.findall(r"<pre>(.*?)</pre>", page, re.DOTALL)[-1]), scope)
    assert scope["result"].summary().equals(result.summary())
    assert all(f"{name} {version}" in page for name, version in result.versions.items())


def test_a_failed_or_missing_check_is_beside_the_conclusion(findings):
    failed = replace(findings.check, table=findings.check.table.assign(passed=False))
    assert "Check FAILED" in as_html(report._opening(replace(findings, check=failed)))
    assert "Check FAILED" in replace(findings, check=failed).blocks()[-1].text
    assert "not checked" in as_html(report._opening(replace(findings, check=None)))


def test_bad_chains_are_beside_the_conclusion_and_in_the_diagnostics(findings):
    columns = {"r_hat": [1.0, 1.0, 1.25, 1.0], "ess_bulk": 900.0, "ess_tail": 800.0}
    bad = Diagnostics(pd.DataFrame(columns, index=NAMES), divergences=7)
    warned = replace(findings, run=findings.run.saying(convergence_warning(bad)))
    assert "7 transitions diverged" in as_html(report._opening(warned))
    assert report._diagnostics(bad)[-1].rows[0] == ["<b>x</b>", "1.250", "900", "800"]


@pytest.mark.browser
def test_in_a_browser_it_fits_loads_nothing_and_runs_nothing(page, tmp_path):
    unguarded = re.sub(r"<meta http-equiv[^>]*>", "", page)  # escaping must suffice alone
    broken = '<p style="width:999px">x</p><script>window.ran=1</script>'
    frames = [(320, page), (1200, page), (320, unguarded), (320, broken)]
    harness = tmp_path / "harness.html"
    harness.write_text(
        HARNESS
        + "".join(f'<iframe width={w} srcdoc="{html.escape(p)}"></iframe>' for w, p in frames),
        encoding="utf-8",
    )
    root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    browser = next(filter(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    words = [browser, *FLAGS.split(), *root, f"--user-data-dir={tmp_path / 'profile'}"]
    shown = subprocess.run(
        [*words, harness.as_uri()], capture_output=True, encoding="utf-8", check=True, timeout=180
    )
    found = re.search(r'<pre id="found">(.*?)</pre>', shown.stdout, re.DOTALL)[1]
    *pages, control = json.loads(html.unescape(found))
    for each in pages:
        text = each.pop("text")
        assert each == {"overflow": 0, "pictures": 10, "requests": [], "injected": False}
        assert all(name in text for name in NAMES)
    assert control["overflow"] > 0 and control["injected"]
