"""Prior boxes that follow a reshape. At fixed sizes they are constants."""

import graphport_ops as ops
from graphport import Builder, Node, Op, OutPort, TensorType
from graphport_openvino.emitters.detection import prior_box
from graphport_openvino.old.queries import sizes
from graphport_ops import PriorBox, PriorBoxClustered, build


class ImagePriors(Op):
    """IR 7's form, which reads the sizes itself. Inputs: the feature map and the image."""

    source: Op
    count: int
    """The numbers in each of its two rows, at the present sizes."""

    def infer(self, features: OutPort, image: OutPort) -> TensorType:
        return TensorType(image.dtype, (1, 2, self.count))

    def decompose(self, b: Builder, *images: OutPort) -> OutPort:
        pairs = (build.shape(b, image, [2, 3]) for image in images)
        return build.unsqueeze(b, b.add(self.source, *pairs), [0])


def _measured_image(pair: OutPort) -> OutPort | None:
    """The tensor of the shape [N,C,H,W] whose height and width these are."""
    if type(pair.node.op) is not ops.Gather:
        return None
    shape, indices = pair.node.sources
    if not isinstance(shape.node.op, ops.ShapeOf) or indices.ints() != [2, 3]:
        return None
    return shape.node.sources[0] if shape.dims == (4,) else None


def image_priors(b: Builder, node: Node) -> OutPort | None:
    """The node in IR 7's form, if it is a PriorBox of either kind that the layer can stand for."""
    op = node.op
    if type(op) not in (PriorBox, PriorBoxClustered):
        return None
    if isinstance(op, PriorBox) and isinstance(prior_box(op, *node.sources), str):
        return None
    features, image = map(_measured_image, node.sources)
    if features is None or image is None:
        return None
    layer = ImagePriors(source=op, count=sizes(node.out_port())[1])
    return build.squeeze(b, b.add(layer, features, image), [0])
