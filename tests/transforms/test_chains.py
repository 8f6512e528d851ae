import pytest

from graphport import DType, optimize
from tests.transforms.rewrites import assert_untouched, graph_of, last_node, operators, optimized

RESHAPES = {
    "two reshapes": (["Reshape"], lambda x: x.Reshape([-1, 2]).Reshape([3, -1])),
    "undone": ([], lambda x: x.Reshape([-1, 6]).Reshape([-1, 1, 6])),
    "copied size": (["Reshape"], lambda x: x.Squeeze([1]).Reshape([0, 3, 2], special_zero=True)),
    "reshape and unsqueeze": (["Reshape"], lambda x: x.Reshape([-1, 3]).Unsqueeze([0])),
    "two unsqueezes": (["Unsqueeze"], lambda x: x.Unsqueeze([0]).Unsqueeze([-1, 2])),
    "squeeze undone": ([], lambda x: x.Squeeze([1]).Unsqueeze([-2])),
    "unsqueeze undone": (["Squeeze"], lambda x: x.Unsqueeze([0]).Squeeze([0, 2])),
}


@pytest.mark.parametrize(("left", "make"), RESHAPES.values(), ids=RESHAPES)
def test_reshapes_in_a_row_are_merged(left, make, tmp_path):
    graph = optimized(graph_of(make, ("N", 1, 6)), tmp_path)
    assert operators(graph) == left
    assert last_node(graph).name == ("last" if left else "x")


def test_a_size_that_is_copied_from_the_first_reshape_keeps_it():
    def make(x):
        return x.Unsqueeze([0]).Reshape([0, 0, 0, 2, 3], special_zero=True)

    assert_untouched(graph_of(make, ("N", "T", 6)), "merge-reshapes")


def test_no_size_is_written_into_a_resizable_graph():
    graph = graph_of(lambda x: x.Squeeze([1]).Unsqueeze([0]), (2, 1, 6), resizable=True)
    assert_untouched(graph, "merge-reshapes")


def converts(types):
    first, between, last = (DType[name] for name in types.split())
    return graph_of(lambda x: x.Convert(to=between).Convert(to=last), [3], first)


@pytest.mark.parametrize(
    ("types", "left"),
    [
        ("f16 f32 f16", 0),
        ("i32 i64 i32", 0),
        ("u8 f32 i32", 1),
        ("u8 i16 f32", 1),
        ("boolean i64 f32", 1),
        ("f32 f64 i32", 1),
    ],
)
def test_a_convert_that_loses_nothing_is_skipped(types, left):
    optimize(graph := converts(types))
    assert operators(graph) == ["Convert"] * left
    assert str(graph.output_types["y0"].dtype) == types.split()[-1]


@pytest.mark.parametrize(
    "types",
    [
        "f32 f16 f32",
        "f32 i32 f32",
        "i32 f32 i32",
        "i64 i32 i64",
        "i8 u8 i32",
        "u8 boolean u8",
        "f16 bf16 f32",
        "i16 f32 u8",
    ],
)
def test_a_convert_that_may_change_a_value_stays(types):
    assert_untouched(converts(types), "merge-converts")
