"""Plugin files, the skeleton for an unknown operator, and watching passes."""

import json
import textwrap

import numpy as np
import onnx
import pytest

import graphport
from tests.onnx.onnx_models import floats, parse, write
from tests.support.commands import assert_clean_failure, graphport_command
from tests.support.runtimes import assert_same, convert, run

MYSTERY = """(float[N,3] x) => (float[N,3] y) {
    a = Relu(x)
    [puzzle] y = custom.GainTwice<gain=3.0, axes=[0, 1], mode="fast">(a, w)
}"""
PLUGIN = """
    import graphport, graphport_ops as ops

    @graphport.extractor("custom.GainTwice")
    def gain_twice(b, x, w, *, node, gain: float, **others):
        return b.add(ops.Multiply(), x, gain * (node.context.options["boost"] or 1))

    @graphport.hookimpl
    def graphport_extractors(frontend):
        return graphport.extractors_in(gain_twice)

    @graphport.hookimpl
    def graphport_options():
        return [graphport.Option("boost", "More gain.", metavar="N", parse=float)]
"""


@pytest.fixture
def source(tmp_path):
    return write(tmp_path, parse(MYSTERY, w=floats(3)))


def plugin_file(folder, code=PLUGIN, name="my plugin é.py"):
    (folder / name).write_text(textwrap.dedent(code).lstrip())
    return folder / name


def skeleton_for(source):
    with pytest.raises(graphport.UnsupportedError) as caught:
        graphport.load(source)
    assert str(caught.value).endswith("else []")
    return str(caught.value).partition("\n\n")[2]


def completed(skeleton, body):
    (unfinished,) = (line for line in skeleton.splitlines() if "NotImplementedError" in line)
    return skeleton.replace(unfinished, f"    return {body}")


def test_the_skeleton_has_the_real_inputs_and_attributes_and_works(source, tmp_path):
    skeleton = skeleton_for(source)
    for part in (
        "'a' f32[N,3]",
        "'w' f32[3]",
        "gain: float,  # 3.0",
        "axes: list[int]",
        "mode: str",
    ):
        assert part in skeleton
    plugin = plugin_file(tmp_path, completed(skeleton, "b.add(ops.Multiply(), x0, gain)"))
    output = convert(source, tmp_path, "ir11", plugins=[plugin])
    assert_same(run(output, {"x": floats(2, 3)}), {"y": np.maximum(floats(2, 3), 0) * 3})


@pytest.mark.parametrize("inputs", [["x"], ["x", "", "x"], ["x"] * 9])
def test_text_from_a_model_is_never_code_in_the_skeleton(inputs, tmp_path):
    hostile = "a')\nraise SystemExit('ran')\r#\u2028"
    model = parse("(float[2] x) => (float[2] y) { y = custom.A(x) }")
    names = [hostile, "class", "node", "b", "x", "inputs", "ﬁ"]
    node = onnx.helper.make_node(hostile, inputs, ["y"], domain="custom")
    node.attribute.extend(onnx.helper.make_attribute(name, hostile) for name in names)
    model.graph.node[0].CopyFrom(node)
    source = write(tmp_path, model)
    skeleton = skeleton_for(source)
    first = "inputs[0]" if len(inputs) > 8 else "x0" if len(inputs) > 1 else "x"
    plugin = plugin_file(tmp_path, completed(skeleton, f"b.add(ops.Negative(), {first})"))
    assert "Negative" in str(graphport.load(source, plugins=plugin))


def test_a_plugin_file_brings_its_own_flags(source, tmp_path):
    path = plugin_file(tmp_path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    graphport_command("convert", "--boost", 2, source, "-o", tmp_path / "m.xml", f"--plugin={path}")
    assert_same(run(tmp_path / "m.xml", {"x": abs(floats(2, 3))}), {"y": abs(floats(2, 3)) * 6})
    assert path.name in graphport_command("plugins", "--plugin", path).stdout


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (None, ["No such file"]),
        ("def broken(:", ["SyntaxError", "line 1"]),
        ("x = 1\nimport absent_module", ["absent_module", "line 2"]),
        ("x = 1", ["no hook", "hookimpl"]),
        (PLUGIN.replace("def graphport_options", "def graphport_optoins"), ["graphport_optoins"]),
        (PLUGIN.replace("extractors_in", "extractor_in"), ["AttributeError", "line 9"]),
        (PLUGIN.replace("ops.Multiply", "ops.Times"), ["'puzzle'", "Times", "line 5"]),
    ],
)
def test_a_faulty_plugin_file_is_an_error_that_points_into_it(code, words, source, tmp_path):
    path = plugin_file(tmp_path, code) if code else tmp_path / "absent.py"
    with pytest.raises(graphport.PluginError) as caught:
        convert(source, tmp_path, "ir11", plugins=[path])
    assert [word for word in (path.name, *words) if word not in str(caught.value)] == []


def test_the_operators_of_a_file_are_the_same_in_each_call(source, tmp_path):
    code = """
        import graphport, graphport_ops as ops

        class Twice(ops.Elementwise): ...

        @graphport.extractor("custom.GainTwice")
        def twice(b, x, w, **others):
            return b.add(Twice(), x)

        @graphport.replacement("twice", graphport.patterns.op(Twice))
        def lower(b, match):
            return b.add(ops.Multiply(), *match.root.sources, 2)

        graphport_extractors = graphport.hookimpl(lambda: graphport.extractors_in(twice))
        graphport_passes = graphport.hookimpl(lambda: [lower])
    """
    plugins = [plugin_file(tmp_path, code)]
    graph = graphport.load(source, plugins=plugins)
    graphport.optimize(graph, plugins=plugins)
    assert "Twice" not in graph.operator_counts()


def test_dumps_and_explanations_leave_the_json_alone(tmp_path):
    model = parse("(float[2] x) => (float[2] y) { a = Mul(x, one) y = Relu(a) }", one=np.float32(1))
    flags = ["--dump-after", "dead-nodes", "--dump-after", "no-ops", "--disable", "decompose"]
    arguments = ["convert", write(tmp_path, model), "-o", tmp_path / "m.onnx", "--json"]
    done = graphport_command(*arguments, *flags, "--dump-after", "decompose")
    assert "%a: f32[2] = Multiply(%x, f32(1.0))" in done.stderr.partition("# after no-ops")[0]
    assert "# after no-ops\ngraph model(%x: f32[2]):\n  %y: f32[2] = Relu(%x)\n" in done.stderr
    assert "'decompose' did not run: it is off" in done.stderr
    report = json.loads(done.stdout)
    assert report["inputs"] == [{"name": "x", "type": "f32", "shape": [2]}]
    assert (report["before"]["nodes"], report["after"]["nodes"]) == (2, 1)
    assert report["after"]["bytes"] == (tmp_path / "m.onnx").stat().st_size
    assert [(p["name"], p["operators"]) for p in report["passes"]] == [("no-ops", {"Multiply": -1})]
    assert_clean_failure(graphport_command(*arguments, "--explain", "no-op"), "'no-ops'", status=2)


def test_new_plugin_keeps_what_is_there(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert_clean_failure(graphport_command("new-plugin", tmp_path), "README.md", "exists")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    taken = graphport_command("new-plugin", tmp_path / "graphport-ONNX")
    assert_clean_failure(taken, "installed plugin", status=2)
