"""The report page as a new user meets it, in each browser."""

import re
import xml.etree.ElementTree as ElementTree
from collections import Counter

import numpy as np
import onnx
import pytest

import graphport
import graphport_ops as ops
from graphport_verify.report.attributes import attributes_of
from tests.onnx.onnx_models import floats
from tests.verify import faults
from tests.verify.faults import onnx_source

pytestmark = pytest.mark.slow

# No input takes the then branch. IR gets the RNN as a layer that is no standard operator.
BRANCHING = """(float[1,3,8,8] x) => (float[4,1,1,5] y) {
    [conv] c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, kernel)
    [leaky] l = LeakyRelu<alpha = 0.3>(c)
    [size] a = Abs(l) [top] m = ReduceMax<keepdims = 0>(a)
    least = Constant<value = float {-1}>() [never] k = Less(m, least)
    [choice] h = If(k) <
        then_branch = a () => (float[1,4,4,4] t) { [unused] s = Sin(l) [also] t = Tanh(s) },
        else_branch = b () => (float[1,4,4,4] e) { [used] e = Cos(l) }>
    sizes = Constant<value = int64[3] {4, 1, 16}>() [rows] r = Reshape(h, sizes)
    [turn] d = Transpose(dense_weight) [dense] p = MatMul(r, d)
    [cell] y = RNN<hidden_size = 5>(p, w, u)
}"""


def branching_source(folder):
    weights = {"kernel": floats(4, 3, 3, 3), "dense_weight": floats(6, 16) / 4}
    return onnx_source(folder, BRANCHING, w=floats(1, 5, 6), u=floats(1, 5, 5), **weights)


@pytest.fixture(scope="module")
def branching(tmp_path_factory):
    folder = tmp_path_factory.mktemp("branching")
    file = folder / "report.html"
    graphport.convert(branching_source(folder), folder / "m.xml", verify=True, report=file)
    return file


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    """The last of 30 outputs is wrong, and the output exists already."""
    folder = tmp_path_factory.mktemp("failed")
    outputs = ", ".join(f"float[4] y{i}" for i in range(30))
    nodes = " ".join(f"y{i} = Add(x, w{i})" for i in range(29))
    text = f"(float[4] x) => ({outputs}) {{ {nodes} [squash] y29 = Tanh(x) }}"
    source = onnx_source(folder, text, **{f"w{i}": floats(4, seed=i) for i in range(29)})
    graphport.convert(source, folder / "m.onnx")
    fault = faults.wrong_extractor("Tanh", faults.applying(ops.Erf()))
    options = {"verify": True, "blame": True, "plugins": [fault], "report": folder / "report.html"}
    with pytest.raises(graphport.MismatchError):
        graphport.convert(source, folder / "m.onnx", **options)
    return folder / "report.html"


def words(page, selector):
    return " ".join(page.inner_text(selector).split())


def selected(page):
    return page.text_content(".node.selected title")


def focused(page):
    return page.evaluate("document.activeElement.id")


def is_in_the_window(page, selector):
    """Whether it is what the user sees at its own centre."""
    # In one step, since a redraw after a scroll replaces the element.
    return page.locator(selector).evaluate_all("""([element]) => {
        const box = element.getBoundingClientRect();
        const seen = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
        return box.top >= 0 && box.bottom <= innerHeight && element.contains(seen);
    }""")


def test_the_verdict_has_its_coverage_and_unreached_nodes_are_marked(open_page, branching):
    page = open_page(branching)
    assert re.search(
        r"Verified .* covered \d+ of \d+ nodes, 1 of 2 branches", words(page, "header")
    )
    assert "Not reached: the then branch of 'choice'" in words(page, "#coverage")
    page.click("#coverage button")
    assert selected(page) == "Sin unused"
    assert "No trial reached this node" in words(page, "#details")
    assert page.locator(".node:not(.unreached)").count() == 0
    page.click("#up")
    assert "partly reached" in page.text_content(".node.selected")
    assert page.locator(".node.unreached").count() == 0
    page.click("#details button:has-text('else branch')")
    assert (selected(page), page.locator(".node.unreached").count()) == ("Cos used", 0)


def test_failures_come_first(open_page, failed):
    page = open_page(failed)
    assert words(page, "#interface tr >> nth=0").startswith("output y29 f32[4] differs")
    assert is_in_the_window(page, "#interface b.bad")
    assert "1 of 30 outputs wrong" in words(page, "header")


def test_the_rejected_file_is_named_and_not_the_earlier_one(open_page, failed):
    page = open_page(failed)
    assert words(page, "h1") == "source.onnx → m.onnx.rejected/m.onnx"
    assert (failed.parent / "m.onnx.rejected/m.onnx").is_file()
    assert "The earlier m.onnx is untouched" in words(page, "#messages")


def test_a_click_may_move_a_little_but_a_drag_selects_nothing(open_page, branching):
    page = open_page(branching)
    page.locator("#graph").scroll_into_view_if_needed()

    def press(name, distance):
        box = page.locator(f".node:has-text('{name}') rect").first.bounding_box()
        x, y = box["x"] + 40, box["y"] + 20
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x, y - distance, steps=min(distance, 4))
        page.mouse.up()

    press("leaky", 1)
    assert selected(page).endswith(" leaky")
    press("size", 60)
    assert selected(page).endswith(" leaky")
    assert page.evaluate("document.getElementById('view').scrollTop") == 60


@pytest.mark.parametrize("height", [720, 300])
def test_a_weight_is_found_and_each_match_is_in_view(height, open_page, branching):
    page = open_page(branching)
    page.set_viewport_size({"width": 1280, "height": height})
    page.fill("#search", "dense_weight")  # A pass has folded its Transpose.
    assert selected(page) == "MatMul dense"
    assert "dense_weight" in words(page, "#details")
    page.fill("#search", "e")
    for _ in range(4):
        page.evaluate("scrollTo(0, 0)")
        page.keyboard.press("Shift+Enter")
        assert is_in_the_window(page, ".node.selected")


def test_attributes_are_plain_values(open_page, branching):
    page = open_page(branching)
    page.fill("#search", "Convolution")
    assert "strides [2, 2]" in words(page, "#details")
    page.fill("#search", "ReduceMax")
    assert "keep_dims false" in words(page, "#details")
    page.fill("#search", "RNNSequence")
    attributes = words(page, "#details").partition("ATTRIBUTES")[2]
    assert "hidden_size 5" in attributes
    assert not re.search(r"['(<]", attributes)


def test_no_attribute_shows_as_python_or_gives_a_weight_away():
    class Odd(graphport.Op):
        to: object = graphport.DType.f16
        pairs: object = (("a", 0.1), ("b", None))
        table: object = np.arange(20, dtype=np.float32)
        inner: object = ops.LeakyRelu(slope=np.float32(0.3))

    assert dict(attributes_of(Odd())) == {
        "to": "f16",
        "pairs": "[[a, 0.1], [b, none]]",
        "table": "f32[20]",
        "inner": "LeakyRelu (slope 0.3)",
    }


def test_the_keyboard_alone_serves(open_page, branching):
    page = open_page(branching)

    def after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return selected(page).partition(" ")[2]

    page.keyboard.press("Tab")
    assert is_in_the_window(page, "#skip")
    assert after("Enter", "ArrowDown") == "x"
    assert after("ArrowDown", "ArrowDown", "ArrowUp") == "conv"
    assert after("End") == "y"
    visited = {after("Home")} | {after("ArrowRight") for _ in range(20)}
    assert {"x", "never", "choice", "dense", "y"} <= visited
    page.keyboard.press("/")
    page.keyboard.type("choice")
    assert (after("Escape"), focused(page)) == ("choice", "view")
    assert after("Shift+Enter") == "used"
    assert after("Escape") == "choice"
    assert words(page, "#spoken") == "If choice"
    # Past the matches, to the first link of the details, which vanishes as it is followed.
    page.keyboard.press("Tab")
    if page.evaluate("document.activeElement.tagName") != "BUTTON":  # A pane that scrolls.
        page.keyboard.press("Tab")
    assert (after("Enter"), focused(page)) == ("unused", "view")
    assert is_in_the_window(page, ".node.selected")


def test_a_jump_from_the_blame_takes_the_focus_along(open_page, failed):
    page = open_page(failed)
    page.focus("#blame button")
    page.keyboard.press("Enter")
    assert (selected(page), focused(page)) == ("Erf squash", "view")
    assert is_in_the_window(page, ".node.selected")


def counts_in(page, column):
    rows = page.locator("#operators tr:has(td)").all_inner_texts()
    return {row.split()[0]: int(n) for row in rows if (n := row.split()[column]).isdigit()}


def test_each_colour_is_in_the_legend(open_page, branching):
    page = open_page(branching)
    page.click("#zoom-out", click_count=3)
    strokes = "shapes => shapes.map(shape => getComputedStyle(shape).stroke)"
    drawn, explained = (page.locator(f"{s} rect").evaluate_all(strokes) for s in (".node", ".key"))
    assert len(set(drawn)) == 5
    assert set(drawn) < set(explained)
    assert "differs from the source" in words(page, "#legend")


def test_the_counts_are_those_of_the_two_files(open_page, branching):
    page = open_page(branching)
    layers = ElementTree.parse(branching.with_name("m.xml")).iter("layer")
    written = Counter(layer.get("type") for layer in layers)
    for kind in ("Const", "Parameter", "Result"):
        del written[kind]
    assert counts_in(page, 2) == written
    assert "RNNSequence" in written
    assert "Constant" not in counts_in(page, 1)
    assert f"13 → {written.total()} nodes" in words(page, "header")
    assert "Native" not in page.inner_text("body")


def test_an_onnx_file_has_onnx_names(open_page, tmp_path):
    file = tmp_path / "report.html"
    graphport.convert(faults.onnx_network(tmp_path), tmp_path / "m.onnx", report=file)
    written = Counter(node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node)
    page = open_page(file)
    assert counts_in(page, 2) == written
    page.fill("#search", "Subtract")
    assert selected(page) == "Sub join"
