"""Fitted models in the formats of other tools: ONNX, SQL, C, skl2onnx and shap."""

from sklearn_ftrl.export._c import to_c
from sklearn_ftrl.export._onnx import to_onnx
from sklearn_ftrl.export._onnx_inputs import onnx_inputs
from sklearn_ftrl.export._shap import to_shap
from sklearn_ftrl.export._skl2onnx import register_converters
from sklearn_ftrl.export._sql import to_sql

__all__ = ["onnx_inputs", "register_converters", "to_c", "to_onnx", "to_shap", "to_sql"]
