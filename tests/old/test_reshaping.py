"""With --keep-shape-ops, the old runtimes compute sizes anew when they reshape a model."""

import pytest

from tests.old.old_runtimes import assert_runs, convert
from tests.onnx.onnx_models import floats, parse, write
from tests.support.runtimes import run_onnx

FORMULAS = {
    "sum": "new = Add(old, three)",
    "difference": "new = Sub(old, three)",
    "difference from a constant": "new = Sub(large, old)",
    "product": "new = Mul(old, pair)",
    "square": "new = Mul(old, old)",
    "quotient": "new = Div(old, three)",
    "quotient of vectors": "new = Div(old, pair)",
    "quotient of a constant": "new = Div(large, old)",
    "fraction": "f = Cast<to=1>(old) g = Mul(f, fraction) new = Cast<to=7>(g)",
    "float sum": "f = Cast<to=1>(old) g = Add(f, fraction) new = Cast<to=7>(g)",
    "float difference": "f = Cast<to=1>(old) g = Sub(f, fraction) new = Cast<to=7>(g)",
    "float quotient": "f = Cast<to=1>(old) g = Div(f, fraction) new = Cast<to=7>(g)",
    "floor": "f = Cast<to=1>(old) g = Mul(f, fraction) h = Floor(g) new = Cast<to=7>(h)",
    "scalars": """h = Gather(all, three) w = Sub(h, three) u = Unsqueeze(w, zero)
                  new = Concat<axis=0>(u, u)""",
    "from the end": "new = Gather(all, backwards)",
}
CONSTANTS = {"three": 3, "large": 30, "pair": [2, 3], "zero": [0], "backwards": [-1, -2]}


@pytest.mark.parametrize("formula", FORMULAS)
def test_sizes_are_computed_anew(runtimes, tmp_path, dialect, formula):
    model = parse(
        f"""(float[N,2,H,W] x) => (float[N,2,?,?] y) <float fraction = {{1.5}}> {{
            all = Shape(x) old = Shape<start=2>(x) {FORMULAS[formula]}
            y = Resize<mode="linear", coordinate_transformation_mode="asymmetric", axes=[2,3]>
                (x, , , new)
        }}""",
        opset=18,
        **CONSTANTS,
    )
    options = {"inputs": ["x[1,2,7,8]"], "keep_shape_ops": True}
    path = convert(write(tmp_path, model), tmp_path, dialect, **options)
    for feeds in ({"x": floats(1, 2, 7, 8)}, {"x": floats(2, 2, 11, 9)}):
        assert_runs(runtimes, path, dialect, feeds, run_onnx(model.SerializeToString(), feeds))
