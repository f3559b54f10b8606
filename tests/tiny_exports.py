"""Tiny models as optimum-intel exports them. Only the nodes that hold or read weights are written."""

from xml.etree import ElementTree

import numpy as np
import tiny_models
from safetensors.numpy import load_file

SIZES = {"hidden_size": 128, "intermediate_size": 256, "head_dim": 32}


class Graph:
    def __init__(self):
        self.net = ElementTree.Element("net", name="Model0", version="11")
        self.layers, self.edges = (ElementTree.SubElement(self.net, tag) for tag in ("layers", "edges"))
        self.constants = bytearray()
        self.input = self.node("Parameter", "input_ids")

    def node(self, kind, name, *inputs, **data):
        number = str(len(self.layers))
        ElementTree.SubElement(
            ElementTree.SubElement(self.layers, "layer", id=number, name=name, type=kind), "data", data
        )
        for port, source in enumerate(inputs):
            ElementTree.SubElement(
                self.edges,
                "edge",
                {"from-layer": source, "from-port": "0", "to-layer": number, "to-port": str(port)},
            )
        return number

    def constant(self, values, kind):
        stored = values.astype({"f32": np.float32, "f16": np.float16}.get(kind, np.int64)).ravel()
        if kind[1:] == "4":
            stored = np.append(stored, [0] * (stored.size % 2)).astype(np.int64)
            stored = stored[::2] & 15 | stored[1::2] << 4
        raw = (stored if kind[0] == "f" else stored.astype(np.uint8)).tobytes()
        place = {"offset": str(len(self.constants)), "size": str(len(raw))}
        self.constants += raw
        return self.node(
            "Const",
            f"Constant_{len(self.layers)}",
            element_type=kind,
            shape=", ".join(map(str, values.shape)),
            **place,
        )

    def matrix(self, values, kind, group):
        """Returns the node, and the weights that it stands for. "u4-middle" is the older form of i4."""
        if kind == "f16":
            return self.node("Convert", "", self.constant(values, kind)), values.astype(np.float16).astype(
                np.float32
            )
        groups = values.reshape(len(values), -1, group) if group else values
        middle = 1 << (int(kind[1]) - 1)
        scales = (np.abs(groups).max(-1, keepdims=True) / middle).astype(np.float16)
        zeros = np.random.RandomState(0).randint(middle - 2, middle + 3, scales.shape)
        zeros = {"u4-middle": np.array([middle]), "i4": 0, "i8": 0}.get(kind, zeros)
        least = -middle if kind[0] == "i" else 0
        levels = np.clip(np.round(groups / scales) + zeros, least, least + 2 * middle - 1)
        node = self.node("Convert", "", self.constant(levels, kind[:2]))
        if kind[0] == "u":
            node = self.node("Subtract", "", node, self.node("Convert", "", self.constant(zeros, kind[:2])))
        node = self.node("Multiply", "fq_weights_1", node, self.constant(scales, "f16"))
        node = self.node("Convert", "", self.node("Reshape", "", node) if group else node)
        return node, ((levels - zeros) * scales.astype(np.float32)).reshape(values.shape)


def write(name, folder, kind, group=0, extend=None):
    """Returns the weights as it holds them. As with NNCF, the embedding and the LM head keep 8 bits."""
    tiny_models.write_folder(name, folder, **SIZES)
    tiny_models.edit_json(folder / "config.json", quantization_config={"bits": 4, "quant_method": "default"})
    weights, graph = load_file(folder / "model.safetensors"), Graph()
    (folder / "model.safetensors").unlink()
    for key, values in weights.items():
        module = "__module." + key.rpartition(".")[0]
        if key.endswith(".bias"):
            graph.node(
                "Add", f"{module}/aten::linear/Add", graph.input, graph.constant(values[None, None], "f32")
            )
        elif values.ndim == 1:
            multiplier = values[None, None] + name.startswith("gemma")
            graph.node(
                "Multiply", f"{module}/aten::mul/Multiply_1", graph.constant(multiplier, "f32"), graph.input
            )
        else:
            node, weights[key] = graph.matrix(
                values.astype(np.float32), *((kind, group) if "layers" in key else ("u8", 0))
            )
            if "embed" in key:
                graph.node("Gather", f"{module}/aten::embedding/Gather", node, graph.input)
            else:
                graph.node("MatMul", f"{module}/ov_ext::linear/MatMul", graph.input, node, transpose_b="true")
    if extend:
        extend(graph)
    ElementTree.ElementTree(graph.net).write(folder / "openvino_model.xml", xml_declaration=True)
    (folder / "openvino_model.bin").write_bytes(graph.constants)
    return weights


def scale_after(module, scales):
    name = f"__module.model.layers.0.{module}/aten::silu/Swish/awq_mul"
    return lambda graph: graph.node("Multiply", name, graph.input, graph.constant(scales, "f32"))
