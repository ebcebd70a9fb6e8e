"""wootz report, opened in Chromium."""

import json
import re
from contextlib import contextmanager

import pytest
import torch
from playwright.sync_api import expect
from test_cli import wootz
from torch import nn

HOSTILE = "</script><!--<script><img src=x onerror=alert(1)>&amp;{{data}}%7 from #1"


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(8, 24)
        self.second = nn.Linear(24, 5)

    def forward(self, x):
        x.sin()
        hidden = self.first(x).tanh()
        scores = self.second(hidden)
        return scores.softmax(-1)


def chain(layers, name=""):
    """IR text with two operations a layer. Every name in it starts with `name`."""
    nodes, sources = [], []
    for i in range(0, 2 * layers, 2):
        nodes.append(f"%{i + 2} = matmul %{i + 1}, %0 : float32[4, 4] from #{i}")
        nodes.append(f"%{i + 3} = neg %{i + 2} : float32[4, 4] from #{i + 1}")
        for j, kind in enumerate(["matmul", "neg"]):
            where = f'module "{name}layers.{i // 2}" stack {j}'
            sources.append(f'#{i + j} = "{name}{kind}_{i // 2}" target "{name}{kind}" {where}')
    stacks = [f'stack {j} {{\n"{name}.py" line {j + 1} in "{name}f" code "{name}"\n}}' for j in range(2)]
    signature = ["signature {", f'input "{name}x" : float32[4, 4]', f'output "{name}y" : float32[4, 4]', "}"]
    weight = f'%0 = constant "{name}w" data {[i / 64 for i in range(16)]} : float32[4, 4]'
    ends = f'%1 = input "{name}x" : float32[4, 4]', f'output "{name}y" = %{2 * layers + 1}'
    graph = [f'graph "{name}forward" {{', *signature, weight, ends[0], *nodes, ends[1], "}"]
    return "\n".join(["wootz-ir 1", *graph, "sources {", *sources, *stacks, "}", ""])


def report_of(model):
    path = model.with_suffix(".html")
    for line in wootz("report", model, "-o", path, "--runs", 2).splitlines():
        assert line.startswith("includes ") and line.endswith(".py")
    return path


@contextmanager
def opened(browser, path):
    """The page must log nothing, throw nothing, open no dialog and ask for no other file."""
    events = []
    with browser.new_context(viewport={"width": 1500, "height": 900}, offline=True) as context:
        page = context.new_page()
        for kind in ("console", "pageerror"):
            page.on(kind, lambda event: events.append(str(event)))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: events.append(request.url))
        page.goto(path.as_uri())
        assert events == [path.as_uri()]
        yield page
    assert events == [path.as_uri()]


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "net.pt2"
    torch.export.save(torch.export.export(Net(), (torch.ones(3, 8),)), path)
    report_of(path)
    return path


@pytest.fixture
def page(browser, export):
    with opened(browser, export.with_suffix(".html")) as page:
        yield page


def row(page, pane, text):
    return page.locator(f"#{pane} .row", has_text=text).first


def marked(page, pane):
    return "\n".join(page.locator(f"#{pane} .row.marked").all_text_contents())


def search(page, text):
    page.get_by_label("Search").fill(text)


def test_a_click_on_a_line_marks_it_everywhere(page):
    row(page, "source", "scores = self.second(hidden)").click()
    assert "matmul" in marked(page, "ir") and "tanh" not in marked(page, "ir")
    assert "self.second" in marked(page, "profile") and "self.first" not in marked(page, "profile")
    assert "_in_second(" in marked(page, "code") and "_in_first(" not in marked(page, "code")
    expect(page.locator("#code .row.cursor")).to_be_in_viewport()
    expect(page.locator("#memory .matches")).to_contain_text("1 of 2")  # The softmax's step adds the bias.
    expect(page.locator("#selection")).to_contain_text("aten.linear.default")
    page.keyboard.press("Escape")
    expect(page.locator(".row.marked")).to_have_count(0)


def test_a_click_counts_though_its_pane_scrolls_meanwhile(page):
    row(page, "ir", "= tanh").hover()
    page.mouse.down()
    page.locator("#ir .list").dispatch_event("scroll")
    page.mouse.up()
    assert "self.first(x)" in marked(page, "source")


def test_every_other_pane_leads_back_to_the_source(page):
    def leads_to(code):
        lines = marked(page, "source").split("\n")
        assert len(lines) == 1 and code in lines[0]
        page.keyboard.press("Escape")

    row(page, "ir", "= tanh").click()
    leads_to("self.first(x)")
    page.get_by_role("button", name="Modules").click()
    row(page, "profile", "second").click()
    leads_to("self.second(hidden)")
    search(page, "_in_second")
    row(page, "code", "_in_second(").click()
    leads_to("self.second(hidden)")
    page.get_by_role("button", name="All").click()
    row(page, "remarks", "linear_1").click()
    leads_to("self.second(hidden)")

    page.locator("canvas").click(position={"x": 5, "y": 60})
    expect(page.locator("#memory .note")).to_contain_text("288 B at offset 0, steps 0 to 1")
    leads_to("self.first(x)")


def test_shows_the_whole_source_file_and_the_ir_that_opt_prints(page, export):
    search(page, "Linear(8, 24)")  # No stack has that line.
    assert "self.first = " in marked(page, "source")
    page.keyboard.press("Escape")
    row(page, "passes", "fuse").click()
    page.locator("#ir .enlarge").click()
    printed = re.findall(r"^  (%\d+ = .*?)(?: from #.*)?$", wootz("opt", export, "--passes", "all"), re.M)
    shown = page.locator("#ir .row > span:nth-child(2)", has_text=re.compile(r"^ *%")).all_text_contents()
    assert len(shown) > 10
    assert [line.strip() for line in shown] == [re.sub(r" hash \w+", "", line) for line in printed]


def test_declined_opens_on_the_slow_code(browser, export, tmp_path):
    text = export.with_suffix(".html").read_text()
    written = re.search(r'type="application/json">(.*?)</script>', text)[1]
    data = json.loads(written)
    # Operations 1, 2 and 3 take 30%, 1% and 69% of the time.
    for step in data["steps"]:
        step[3] = [[1, 0.3], [2, 0.01], [3, 0.69]]
    sets = len(data["sourceSets"])
    data["sourceSets"] += [[1], [2], [3]]
    for phase in data["phases"]:
        phase["remarks"] = []
    cold = [[sets + 1, f"cold {i}"] for i in range(40)]
    data["phases"][1]["remarks"] = [*cold, [sets, "warm"], [sets + 2, "slowest"]]
    (tmp_path / "timed.html").write_text(text.replace(written, json.dumps(data).replace("<", "\\u003c")))

    with opened(browser, tmp_path / "timed.html") as page:
        rows = page.locator("#remarks .row")
        opening = [re.compile("69.0%.*slowest"), re.compile("30.0%.*warm"), re.compile("40 remarks")]
        expect(rows).to_have_text(opening)
        search(page, "cold 37")
        expect(page.locator("#remarks .row.marked")).to_contain_text("cold 37")
        page.keyboard.press("Escape")
        expect(rows).to_have_text(opening)
        page.get_by_role("button", name="All").click()
        expect(rows.nth(2)).to_contain_text("cold 0")


def test_a_diff_ignores_renumbering(page):
    page.get_by_role("button", name="Diff").click()
    row(page, "passes", "remove-dead-code").click()
    expect(page.locator("#ir .note")).to_have_text("remove-dead-code: 0 added, 1 removed")
    expect(page.locator("#ir .removed")).to_contain_text("= sin")
    page.locator("#ir .removed").click()
    expect(page.locator("#selection")).to_contain_text("unused")
    row(page, "passes", "pack-weights").click()
    expect(page.locator("#ir .added", has_text="matmul").first).to_contain_text("packed")
    row(page, "passes", "lower-concat").click()
    expect(page.locator("#ir .note")).to_have_text("lower-concat: 0 added, 0 removed")


def test_names_stay_text(browser, tmp_path):
    model = tmp_path / "<b onclick=x>.wir"
    model.write_text(chain(2, HOSTILE))
    path = report_of(model)
    assert path.read_text().count("</script>") == 2 and "<!--" not in path.read_text()
    with opened(browser, path) as page:
        search(page, "#0")
        for part in ("facts", "source", "ir", "profile", "code", "remarks", "selection"):
            expect(page.locator(f"#{part}")).to_contain_text(HOSTILE)
        expect(page.locator("#title")).to_have_text(model.name)
        expect(page.locator("img, [onerror], [onclick]")).to_have_count(0)


def test_the_policy_stops_any_other_script(browser, export, tmp_path):
    path = tmp_path / "edited.html"
    text = export.with_suffix(".html").read_text()
    path.write_text(text.replace("</body>", "<script>document.title = 'ran'</script></body>"))
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(path.as_uri())
        assert page.title() == "net.pt2 · Wootz report"


def test_stays_small_at_ten_thousand_operations(browser, tmp_path):
    model = tmp_path / "chain.wir"
    model.write_text(chain(5000))
    path = report_of(model)
    assert path.stat().st_size < 5_000_000
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text())[1])
    assert len(data["steps"]) >= 5000 and len(data["listings"]) < 10

    with opened(browser, path) as page:
        page.get_by_role("button", name="Modules").click()
        search(page, "#9998")
        expect(page.locator("#ir .row.cursor")).to_contain_text("%10000 = matmul")
        expect(page.locator("#profile .row.cursor")).to_contain_text(".4999")
        expect(page.locator("#ir .row.cursor")).to_be_in_viewport()
        assert page.locator("#memory .chart").evaluate("chart => chart.scrollLeft") > 20_000
        counts = [page.locator("*").count()]

        row(page, "passes", "fuse").click()
        page.get_by_role("button", name="Diff").click()
        search(page, "neg")
        page.locator("#profile .matches").click()
        expect(page.locator("#profile .matches")).to_contain_text("of 5,002")  # Each layer, and two above.
        counts.append(page.locator("*").count())
        assert max(counts) < 2500


def test_refuses_bad_calls_and_loses_nothing(export, tmp_path):
    page = export.with_suffix(".html")
    before = export.read_bytes(), page.read_bytes()
    wootz("compile", export, "-o", tmp_path / "net.wootz", "--target", "native")
    assert ".pt2" in wootz("report", tmp_path / "net.wootz", "-o", page, status=1)
    assert "overwrite" in wootz("report", export, "-o", export, status=1)
    assert "no entry point 'step'" in wootz("report", export, "-o", page, "--entry", "step", status=1)
    assert "'x'" in wootz("report", export, "-o", page, "--shape", "x=1,1", status=1)
    assert (export.read_bytes(), page.read_bytes()) == before
