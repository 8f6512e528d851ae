"""TensorFlow's ways to resize, against TensorFlow."""

import pytest

import graphport
from tests.old.old_runtimes import assert_runs, attributes, convert, layers
from tests.tf.tf_graphs import Case, floats, raw, tf

pytestmark = pytest.mark.slow

IMAGE = floats("N H W 3")
AT_FIRST_SIZE = {"inputs": ["x0:0[2,5,7,3]"], "outputs": ["y0:0"]}


def upsampling(rows, columns):
    def repeat(x):
        n, height, width = (tf.shape(x)[axis] for axis in range(3))
        spread = tf.reshape(x, [n, height, 1, width, 1, 3]) * tf.ones([1, 1, rows, 1, columns, 1])
        return tf.reshape(spread, [n, height * rows, width * columns, 3])

    return Case("", repeat, IMAGE)


def check(runtimes, case, folder, dialect, reshaped=False, **options):
    path = convert(case.write(folder, reshaped), folder, dialect, **AT_FIRST_SIZE, **options)
    for size in range(1 + reshaped):
        assert_runs(runtimes, path, dialect, *case.reference(size))
    return path


def test_the_upsampling_pattern_gets_a_factor(runtimes, tmp_path):
    path = check(runtimes, upsampling(2, 2), tmp_path, "ir7", reshaped=True)
    written = {"type": "caffe.ResampleParameter.NEAREST", "antialias": "0", "factor": "2"}
    assert attributes(path, "Resample") == written


@pytest.mark.parametrize("kept", [False, True])
def test_the_upsampling_pattern_is_one_layer(runtimes, tmp_path, dialect, kept):
    path = check(runtimes, upsampling(2, 3), tmp_path, dialect, kept, keep_shape_ops=kept)
    assert len(layers(path, "Resample", "Interpolate")) == 1


@pytest.mark.parametrize("flag", ["", "align_corners", "half_pixel_centers"])
@pytest.mark.parametrize("kind", ["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"])
def test_resizes(runtimes, tmp_path, dialect, kind, flag):
    check(runtimes, raw(kind, IMAGE, [10, 4], **({flag: True} if flag else {})), tmp_path, dialect)


def test_a_size_that_the_graph_computes_follows_a_reshape(runtimes, tmp_path, dialect):
    case = Case("", lambda x: tf.compat.v1.image.resize_bilinear(x, tf.shape(x)[1:3] * 2), IMAGE)
    check(runtimes, case, tmp_path, dialect, reshaped=True, keep_shape_ops=True)


def test_area_is_exact_unless_resample_is_asked_for(runtimes, tmp_path, dialect):
    path = check(runtimes, raw("ResizeArea", IMAGE, [3, 4]), tmp_path, dialect)
    assert not layers(path, "Resample")


def test_area_resample_comes_with_a_warning(tmp_path):
    source, options = raw("ResizeArea", IMAGE, [3, 4]).write(tmp_path), {"ir_cubic_area": True}
    report = graphport.convert(source, tmp_path / "m.xml", to="ir7", **AT_FIRST_SIZE, **options)
    assert attributes(report.files[0], "Resample")["type"] == "caffe.ResampleParameter.AREA"
    (layer,) = layers(report.files[0], "Resample")
    assert [dim.text for dim in layer.find("output")[0]] == ["2", "3", "3", "4"]
    (warning,) = report.warnings
    assert "AREA" in warning and "refuse or miscompute" in warning
