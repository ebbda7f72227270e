"""The built-in encoder in three runtimes, on one thread. First: pip install onnx onnxruntime openvino."""

import os

import numpy as np
import onnxruntime
import openvino
from onnx import TensorProto, helper, numpy_helper

from benchmarks.measuring import timed
from embedstore.models.backends import Int8Backend
from embedstore.models.builtin import files
from embedstore.models.builtin.in_torch import torch_model
from kbindex.core.output import print_table

BATCH, PIECES, REPEATS = 4, 112, 30


class Graph:
    """The layers without the embeddings, which favours the peers. `fused` uses ONNX Runtime's own int8 operators."""

    def __init__(self, model, fused):
        self.nodes, self.constants, self.fused = [], [], fused
        self.heads, self.width = model.config.num_attention_heads, model.config.hidden_size
        states = "states"
        for layer in model.encoder.layer:
            own = layer.attention.self
            attended = self.attention(*(self.linear(states, part) for part in (own.query, own.key, own.value)))
            states = self.output(attended, states, layer.attention.output)
            hidden = self.node("Gelu", self.linear(states, layer.intermediate.dense), own_operator=fused)
            states = self.output(hidden, states, layer.output)
        ends = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [BATCH, PIECES, self.width])]
            for name in ("states", states)
        )
        graph = helper.make_graph(self.nodes, "encoder", *ends, self.constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        self.content = helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()

    def node(self, kind, *inputs, own_operator=False, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        domain = "com.microsoft" if own_operator else ""
        self.nodes.append(helper.make_node(kind, names, [f"node{len(self.nodes)}"], domain=domain, **attributes))
        return self.nodes[-1].output[0]

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(array), f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def linear(self, states, layer):
        weight, bias = (part.detach().numpy() for part in layer.parameters())
        if not self.fused:
            return self.node("Add", self.node("MatMul", states, weight.T), bias)
        steps = abs(weight).max(1) / 127
        rounded = np.rint(weight.T / steps).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", states, rounded, steps, "", bias, own_operator=True)

    def attention(self, *parts):
        if self.fused:
            return self.node("MultiHeadAttention", *parts, own_operator=True, num_heads=self.heads)
        size = self.width // self.heads
        query, key, value = (
            self.node("Transpose", self.node("Reshape", part, [0, 0, self.heads, size]), perm=order)
            for part, order in zip(parts, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True)
        )
        shares = self.node("Softmax", self.node("Mul", self.node("MatMul", query, key), np.float32(size**-0.5)))
        joined = self.node("Transpose", self.node("MatMul", shares, value), perm=[0, 2, 1, 3])
        return self.node("Reshape", joined, [0, 0, self.width])

    def output(self, states, skipped, layer):
        states, norm = (
            self.linear(states, layer.dense),
            [part.detach().numpy() for part in layer.LayerNorm.parameters()],
        )
        if self.fused:
            return self.node("SkipLayerNormalization", states, skipped, *norm, own_operator=True)
        return self.node("LayerNormalization", self.node("Add", states, skipped), *norm)


def rate(run):
    run()
    return round(BATCH * PIECES * REPEATS / timed(lambda: [run() for _ in range(REPEATS)])[0])


def main():
    model, options, core = torch_model(), onnxruntime.SessionOptions(), openvino.Core()
    options.intra_op_num_threads = 1
    ours, session = Int8Backend(files.FOLDER, 1), onnxruntime.InferenceSession(Graph(model, True).content, options)
    # OpenVINO would choose bf16 by the processor, even when it is held to AVX2.
    held = {"INFERENCE_PRECISION_HINT": "f32"} if "ONEDNN_MAX_CPU_ISA" in os.environ else {}
    compiled = core.compile_model(
        core.read_model(Graph(model, False).content), "CPU", {"INFERENCE_NUM_THREADS": 1} | held
    )
    states = np.random.default_rng(0).standard_normal((BATCH, PIECES, model.config.hidden_size), np.float32)
    runs = {
        "CTranslate2, int8": lambda: ours.forward([list(range(2000, 2000 + PIECES))] * BATCH, [[0] * PIECES] * BATCH),
        "ONNX Runtime, int8": lambda: session.run(None, {"states": states}),
        "OpenVINO, bf16 or fp32": lambda: compiled(states),
    }
    print_table([(name, rate(run)) for name, run in runs.items()], ["", "pieces a second"])


if __name__ == "__main__":
    main()
