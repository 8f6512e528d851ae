"""The parts of ONNX's file format that we use. Importing `onnx` would take over a second."""

from enum import IntEnum
from typing import Any

from graphport import DType
from graphport.wire import Schema

SCHEMA = Schema(
    "graphport_onnx",
    {
        "Model": """int64 ir_version = 1; bytes producer_name = 2; bytes producer_version = 3;
            bytes domain = 4; int64 model_version = 5; bytes doc_string = 6;
            Graph graph = 7; repeated OperatorSet opset_import = 8;
            repeated Entry metadata_props = 14; repeated Function functions = 25""",
        "OperatorSet": "string domain = 1; int64 version = 2",
        "Entry": "bytes key = 1; bytes value = 2",
        "Graph": """repeated Node node = 1; bytes name = 2; repeated Tensor initializer = 5;
            bytes doc_string = 10; repeated ValueInfo input = 11; repeated ValueInfo output = 12;
            repeated ValueInfo value_info = 13; repeated SparseTensor sparse_initializer = 15;
            repeated Entry metadata_props = 16""",
        "Function": """string name = 1; repeated bytes input = 4; repeated bytes output = 5;
            repeated string attribute = 6; repeated Node node = 7;
            repeated OperatorSet opset_import = 9; string domain = 10;
            repeated Attribute attribute_proto = 11; string overload = 13""",
        "Node": """repeated bytes input = 1; repeated bytes output = 2; bytes name = 3;
            string op_type = 4; repeated Attribute attribute = 5; string domain = 7;
            string overload = 8""",
        "Attribute": """string name = 1; float f = 2; int64 i = 3; bytes s = 4; Tensor t = 5;
            Graph g = 6; repeated float floats = 7; repeated int64 ints = 8;
            repeated bytes strings = 9; Type tp = 14; int32 type = 20;
            string ref_attr_name = 21; SparseTensor sparse_tensor = 22""",
        "Tensor": """repeated int64 dims = 1; int32 data_type = 2; bytes segment = 3;
            repeated bulk float float_data = 4; repeated int32 int32_data = 5;
            repeated int64 int64_data = 7; bytes name = 8; bulk bytes raw_data = 9;
            repeated bulk double double_data = 10; repeated uint64 uint64_data = 11;
            repeated Entry external_data = 13; int32 data_location = 14""",
        "SparseTensor": "Tensor values = 1; Tensor indices = 2; repeated int64 dims = 3",
        "ValueInfo": """bytes name = 1; Type type = 2; bytes doc_string = 3;
            repeated Entry metadata_props = 4""",
        "Type": "TensorType tensor_type = 1; bytes denotation = 6",
        "TensorType": "int32 elem_type = 1; Shape shape = 2",
        "Shape": "repeated Dimension dim = 1",
        "Dimension": "oneof int64 dim_value = 1; oneof bytes dim_param = 2",
    },
)

# Field numbers that the writer needs, to stream weights past the protobuf library.
MODEL_GRAPH, GRAPH_INITIALIZER, TENSOR_RAW_DATA = 7, 5, 9
EXTERNAL = 1
PRODUCER = b"graphport"


def text(data: bytes) -> str:
    """Names and descriptions should be UTF-8, but runtimes take any bytes."""
    return data.decode(errors="backslashreplace")


def domain_of(message: Any) -> str:
    """The default domain has two spellings."""
    return "" if message.domain == "ai.onnx" else str(message.domain)


class AttributeType(IntEnum):
    """Each is named after the field that holds the value."""

    f = 1
    i = 2
    s = 3
    t = 4
    g = 5
    floats = 6
    ints = 7
    strings = 8
    sparse_tensor = 11
    tp = 13


DTYPES = {
    1: DType.f32,
    2: DType.u8,
    3: DType.i8,
    4: DType.u16,
    5: DType.i16,
    6: DType.i32,
    7: DType.i64,
    9: DType.boolean,
    10: DType.f16,
    11: DType.f64,
    12: DType.u32,
    13: DType.u64,
    14: DType.c64,
    15: DType.c128,
    16: DType.bf16,
    21: DType.u4,
    22: DType.i4,
}
TYPE_CODES = {dtype: code for code, dtype in DTYPES.items()}
UNSUPPORTED_TYPES = {
    0: "undefined",
    8: "string",
    17: "float8e4m3fn",
    18: "float8e4m3fnuz",
    19: "float8e5m2",
    20: "float8e5m2fnuz",
    23: "float4e2m1",
    24: "float8e8m0",
    25: "uint2",
    26: "int2",
}
