"""Fitted models in the formats of other tools: ONNX, skl2onnx and shap."""

from sklearn_ftrl.export._onnx import to_onnx
from sklearn_ftrl.export._onnx_inputs import onnx_inputs
from sklearn_ftrl.export._shap import to_shap
from sklearn_ftrl.export._skl2onnx import register_converters

__all__ = ["onnx_inputs", "register_converters", "to_onnx", "to_shap"]
