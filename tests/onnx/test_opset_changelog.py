"""The table of what each opset gained, against ONNX's own definitions."""

from collections import defaultdict
from itertools import pairwise

import onnx

from graphport import DType
from graphport_onnx import changelog
from graphport_onnx.messages import DTYPES
from graphport_onnx.opsets import OPSETS

NAMES = {f"tensor({onnx.TensorProto.DataType.Name(n).lower()})": t for n, t in DTYPES.items()}


def histories():
    """For each operator, its definition in the lowest opset and those that followed."""
    found = defaultdict(list)
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version):
        if not schema.domain and schema.since_version in range(OPSETS.stop):
            if schema.since_version <= OPSETS[0]:
                found[schema.name].clear()
            if not schema.deprecated:
                found[schema.name].append(schema)
    return {name: history for name, history in found.items() if history}


def steps():
    return [pair for history in histories().values() for pair in pairwise(history)]


def dtypes(schema):
    ports = (*schema.inputs, *schema.outputs)
    return {NAMES[name] for port in ports for name in port.types if name in NAMES}


def test_operators():
    first = {name: history[0].since_version for name, history in histories().items()}
    assert {name: n for name, n in first.items() if n > OPSETS[0]} == changelog.OPERATORS


def test_attributes():
    added = {
        (new.name, name): new.since_version
        for old, new in steps()
        for name in new.attributes.keys() - old.attributes.keys()
    }
    assert {key: opset for key, (opset, _) in changelog.ATTRIBUTES.items()} == added


def test_what_is_left_out_of_an_old_node_is_a_default():
    for (name, attribute), (opset, before) in changelog.ATTRIBUTES.items():
        default = onnx.defs.get_schema(name, opset).attributes[attribute].default_value
        if before is not None and name != "RoiAlign":  # Its default changed what it does.
            value = onnx.helper.get_attribute_value(default)
            assert before == (value.decode() if isinstance(value, bytes) else value)


def test_inputs():
    added = {
        (new.name, index): (new.since_version, port.name, port.name in old.attributes)
        for old, new in steps()
        for index, port in list(enumerate(new.inputs))[len(old.inputs) :]
    }
    added["Dropout", 1] = (12, "ratio", False)  # It is no integer, so it is not restated.
    assert added == changelog.INPUTS


def test_modes():
    for (name, mode), opset in changelog.MODES.items():
        old, new = (onnx.defs.get_schema(name, n).attributes.values() for n in (opset - 1, opset))
        assert any(mode in attribute.description for attribute in new)
        assert not any(mode in attribute.description for attribute in old)


def test_element_types():
    added = {
        (new.name, dtype): new.since_version
        for old, new in steps()
        for dtype in dtypes(new) - dtypes(old)
        if new.since_version != changelog.TYPES.get(dtype)
        and not dtype.is_complex
        and not new.name.startswith("Optional")
    }
    assert added == changelog.OPERATOR_TYPES
    for dtype in DType:
        having = [s for history in histories().values() for s in history if dtype in dtypes(s)]
        first = min(schema.since_version for schema in having)
        assert max(first, OPSETS[0]) == changelog.TYPES.get(dtype, OPSETS[0])
