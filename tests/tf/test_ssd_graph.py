"""A whole Object Detection API graph, with its resize loop and its NMS loop."""

import pytest

from tests.support.runtimes import convert, loaded, run
from tests.tf import tf_ssd

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def frozen(shared):
    return tf_ssd.frozen_graph(shared)


@pytest.fixture(scope="module")
def cases(frozen):
    batches = [tf_ssd.seeded_images(2, 240, 320), tf_ssd.seeded_images(1, 333, 200, seed=1)]
    feeds = [{tf_ssd.INPUT: batch} for batch in batches]
    cases = [(feed, tf_ssd.run_graph(frozen, feed)) for feed in feeds]
    assert all(expected["num_detections:0"].min() > 50 for _, expected in cases)
    return cases


def test_frozen_graph_at_any_size(frozen, cases, tmp_path, target):
    (tmp_path / "frozen.pb").write_bytes(frozen.SerializeToString())
    model = loaded(convert(tmp_path / "frozen.pb", tmp_path, target))
    for feeds, expected in cases:
        tf_ssd.assert_same_detections(model(feeds), expected)


def test_meta_graph_and_checkpoint_at_one_size(shared, cases, tmp_path, target):
    meta = tf_ssd.write_checkpoint(shared, tmp_path)
    feeds, expected = cases[1]
    inputs = "image_tensor[1,333,200,3]"
    converted = convert(meta, tmp_path, target, inputs=inputs, outputs=tf_ssd.OUTPUTS)
    tf_ssd.assert_same_detections(run(converted, feeds), expected)
