"""From torch to ONNX, and from fp32 to int8."""

from pathlib import Path
from typing import Any

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from cogvec_models.worker.original import Original


class _OneText(torch.nn.Module):  # type: ignore[misc]
    """The whole model, pooling and dense layers included, over one unpadded text."""

    def __init__(self, model: Any, names: list[str], output: str) -> None:
        super().__init__()
        self.model, self.names, self.output = model, names, output

    def forward(self, *columns: Any) -> Any:
        features = dict(zip(self.names, columns, strict=True))
        features["attention_mask"] = torch.ones_like(columns[0])
        return self.model(features)[self.output].reshape(1, -1)


def export(original: Original, path: Path) -> None:
    embeds = original.source.kind == "embedder"
    text = "A sample text to trace the model with."
    features = original.model.preprocess([text if embeds else (text, text)])
    names = [name for name in ("input_ids", "token_type_ids") if name in features]
    torch.onnx.export(
        _OneText(original.model, names, "sentence_embedding" if embeds else "scores").eval(),
        tuple(features[name] for name in names),
        str(path),
        input_names=names,
        output_names=["output"],
        dynamic_axes={name: {1: "tokens"} for name in names},
        opset_version=17,
        dynamo=False,
    )


def quantize(fp32: Path, int8: Path) -> None:
    quantize_dynamic(
        fp32, int8, op_types_to_quantize=["MatMul"], per_channel=True, weight_type=QuantType.QInt8
    )
