"""A mean-pooled text encoder in ONNX Runtime, whose 8-bit products are twice as fast as PyTorch's floats."""

import os
from collections.abc import Sequence

import numpy as np
import torch

from fewnode.core.errors import InputError


class OnnxEncoder:
    def __init__(self, name: str, revision: str | None, file: str, max_tokens: int | None) -> None:
        # ONNX Runtime reports its use to its maker unless this is set before it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        try:
            import onnxruntime
            from huggingface_hub import hf_hub_download
            from tokenizers import Tokenizer
        except ImportError as error:
            raise InputError("This text model needs onnxruntime: pip install 'fewnode[text]'.") from error

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        weights, vocabulary = (
            hf_hub_download(name, each, revision=revision) for each in (file, "tokenizer.json")
        )
        self.session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self.tokenizer = Tokenizer.from_file(vocabulary)
        self.tokenizer.no_padding()
        if max_tokens is not None:
            self.tokenizer.enable_truncation(max_tokens)

    def encode(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Vectors of unit length, and which texts were truncated."""
        encoded = self.tokenizer.encode_batch(texts)
        # One text at a time: a batch is quantised as a whole, so its texts would change each other's vectors.
        vectors = np.stack([self._pooled(np.array([each.ids], dtype=np.int64)) for each in encoded])
        truncated = np.array([bool(each.overflowing) for each in encoded])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), truncated

    def _pooled(self, ids: np.ndarray) -> np.ndarray:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return self.session.run(None, inputs)[0][0].mean(axis=0)
