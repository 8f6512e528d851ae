"""The extractors of ONNX's operators, a module for each family.

Version 1 of many operators has `consumed_inputs`, a memory hint that never affects values.
"""
