import random
from itertools import pairwise

import pytest

import graphport
import graphport_ops as ops
from graphport_verify.report.layout import LANE_WIDTH, LONGEST_EDGE, NODE_WIDTH, lay_out
from tests.onnx.onnx_models import floats, parse, write
from tests.support.commands import graphport_command
from tests.support.runtimes import convert
from tests.verify import faults

HOSTILE = "</script><img src=x onerror=alert(1)>"


def page_for(source, **options):
    page = source.with_name("report.html")
    convert(source, source.parent, "ir11", report=page, **options)
    return page


def test_a_hostile_name_shows_as_text(open_page, tmp_path):
    model = parse("(float[2,4] x) => (float[2,4] y) { t = Tanh(x) y = Relu(t) }")
    first, last = model.graph.node
    first.name, last.name = HOSTILE, "<!--<script>\u202e$data"
    first.output[0] = last.input[0] = f"tensor{HOSTILE}"
    last.output[0] = model.graph.output[0].name = f"output{HOSTILE}"
    source = write(tmp_path, model, "<img src=x onerror=alert(1)>.onnx")
    fault = faults.wrong_extractor("Tanh", faults.applying(ops.Erf()))
    with pytest.raises(graphport.MismatchError):
        page_for(source, verify=True, blame=True, plugins=[fault])
    page = open_page(tmp_path / "report.html")
    assert f"Node '{HOSTILE}' (Tanh) is the first" in page.inner_text("#blame")
    assert "the extractor for Tanh" in page.inner_text("#blame")
    assert f"output{HOSTILE}" in page.inner_text("#interface")
    assert "FAILED" in page.inner_text("header")
    assert page.text_content(".node.selected.differs title") == f"Erf {HOSTILE}"
    page.fill("#search", "<!--")
    assert "<!--<script>\\u{202e}$data" in page.inner_text("#details")
    page.fill("#search", HOSTILE)
    assert HOSTILE in page.inner_text("#results")
    page.hover("#plot", position={"x": 100, "y": 20})
    assert f"at tensor{HOSTILE}" in page.inner_text("#pointed")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_the_page_tells_what_the_conversion_did(open_page, tmp_path):
    text = """(float[N,4] x) => (float[N,3] y) {
        [gate] s = Sigmoid(x) [product] p = Mul(x, s) [dense] y = MatMul(p, w)
    }"""
    file = page_for(write(tmp_path, parse(text, w=floats(4, 3))), verify=True)
    assert str(tmp_path) not in file.read_text(encoding="utf-8")
    page = open_page(file)

    def row(section, name):
        return " ".join(page.locator(f"#{section} tr", has_text=name).first.inner_text().split())

    assert row("interface", "output").startswith("output y f32[N,3] matches error ")
    assert row("operators", "MatMul") == "MatMul 1 1"
    assert "+1 Swish" in row("passes", "fuse-swish")
    assert row("passes", "fuse-swish").endswith(" ms")
    page.click("#plot", position={"x": 100, "y": 100})
    details = " ".join(page.inner_text("#details").split())
    assert "FROM THE SOURCE NODES product Mul gate Sigmoid" in details
    page.fill("#search", "GATE")
    assert page.text_content(".node.selected text") == "Swish"
    page.click(".node:has-text('dense')")
    assert "f32[4,3]" in page.inner_text("#details")


def test_the_search_reaches_into_nested_graphs(open_page, tmp_path):
    text = """(float[6] x, bool on) => (float[6] y) {
        [choice] y = If(on) <then_branch = a () => (float[6] t) { [deep] t = Tanh(x) },
                             else_branch = b () => (float[6] e) { e = Neg(x) }>
    }"""
    page = open_page(page_for(write(tmp_path, parse(text))))
    assert "Not verified" in page.inner_text("header")
    page.fill("#search", "deep")
    assert page.text_content(".node.selected title") == "Tanh deep"
    page.click("#up")
    assert page.text_content(".node.selected title") == "If choice"


@pytest.mark.slow
def test_thousands_of_nodes_can_be_searched_and_only_a_screenful_is_drawn(open_page, tmp_path):
    blocks = " ".join(
        f"[tanh{i}] t{i} = Tanh(x{i}) [sin{i}] s{i} = Sin(t{i}) [sum{i}] x{i + 1} = Add(x{i}, s{i})"
        for i in range(1000)
    )
    source = write(tmp_path, parse(f"(float[4] x0) => (float[4] x1000) {{ {blocks} }}"))
    page = open_page(page_for(source))
    assert "3,000 → 3,000" in page.inner_text("header")
    page.fill("#search", "sin99")
    assert page.inner_text("#found") == "1 of 11"
    page.press("#search", "Shift+Enter")
    assert page.text_content(".node.selected title") == "Sin sin999"
    view, node = (page.locator(part).bounding_box() for part in ("#view", ".node.selected"))
    assert view["y"] < node["y"] < view["y"] + view["height"] - node["height"]
    assert page.locator(".node").count() < 30
    page.click("#map", position={"x": 20, "y": 0.5})
    assert page.locator(".node:has-text('tanh0')").count() == 1


@pytest.mark.parametrize("seed", range(20))
def test_edges_lead_down_and_nothing_overlaps(seed):
    draw = random.Random(seed)
    sources = [
        [max(0, node - 1 - int(draw.expovariate(draw.choice([1, 0.02])))) for _ in range(count)]
        for node in range(300)
        for count in [draw.choice([0, 1, 1, 1, 2, 2, 3]) if node else 0]
    ]
    layout, spans = lay_out(sources), {}
    for node, (row, x) in enumerate(zip(layout.rows, layout.xs, strict=True)):
        spans.setdefault(row, []).append((x, NODE_WIDTH))
        for below, lane in enumerate(layout.lanes[node], row + 1):
            spans.setdefault(below, []).append((lane, LANE_WIDTH))
        for source in sources[node]:
            length = row - layout.rows[source]
            assert length > LONGEST_EDGE or 0 < length <= len(layout.lanes[source]) + 1
    for row in spans.values():
        for (left, first), (right, second) in pairwise(sorted(row)):
            assert right - left >= (first + second) / 2 - 1


@pytest.mark.parametrize(
    ("name", "words"), [("source.onnx", "ends in .html"), ("absent/r.html", "Create its folder")]
)
def test_a_bad_place_for_the_page_is_refused_before_any_work(name, words, tmp_path):
    source = faults.onnx_network(tmp_path)
    with pytest.raises(graphport.UsageError, match=words):
        convert(source, tmp_path, "onnx", report=tmp_path / name)
    assert list(tmp_path.iterdir()) == [source]


def test_an_ordinary_conversion_imports_only_the_entry_module(tmp_path):
    arguments = ("convert", faults.onnx_network(tmp_path), "-o", tmp_path / "m.xml")
    done = graphport_command(*arguments, PYTHONVERBOSE=1)
    imported = {
        line.split("'")[1] for line in done.stderr.splitlines() if line.startswith("import '")
    }
    assert {name for name in imported if "graphport_verify." in name} == {"graphport_verify.plugin"}
