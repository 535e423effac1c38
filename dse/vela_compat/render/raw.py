"""NAME_vela.npz: a compiled model without its TensorFlow Lite wrapping, in the layout of Vela 5.2."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from compiler.formats.driver_payload import pack_payload
from compiler.formats.separate_io import INPUT_REGION, OUTPUT_REGION, edge_offsets
from compiler.formats.tflite.compiled import NpuOperator, arena_plan, is_npu_operator, npu_operators
from compiler.formats.tflite.model import Subgraph, Tensor
from compiler.formats.tflite.reader import read_tflite
from compiler.frontends.tflite.package import GUARD_STREAM
from compiler.pipeline.footprint import driver_payloads
from compiler.support.errors import InputError
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import Region

_AXES = 6


def raw_output(compiled: bytes, accelerator: Accelerator, path: str) -> bytes:
    model = read_tflite(compiled, path)
    graph, plan, islands = model.main, arena_plan(model), npu_operators(model)
    assert plan is not None
    offsets = plan[0]
    on_cpu = [
        operator.name
        for operator in graph.operators
        # One in place only gives the same bytes a second shape.
        if not is_npu_operator(operator)
        and not (operator.name == "RESHAPE" and offsets[operator.inputs[0]] == offsets[operator.outputs[0]])
    ]
    if on_cpu or len(islands) > 1:
        held = f"CPU work, and {', '.join(dict.fromkeys(on_cpu))} stays on the CPU" if on_cpu else "several programs"
        raise InputError(f"raw output cannot hold {held}; use --output-format tflite", path)
    if islands:
        [island], [payload] = islands, driver_payloads(model)
        has_cache = island.regions[Region.CACHE] != island.regions[Region.ARENA]
        constants, scratch_bytes, cache_bytes = island.constants, island.scratch_bytes, island.fast_scratch_bytes
    else:
        # A model that only reshapes still needs a stream, since ExecuTorch may make a delegate of it.
        payload, constants, has_cache, cache_bytes = pack_payload(GUARD_STREAM, accelerator), b"", False, 0
        scratch_bytes = max(offsets[index] + graph.tensors[index].size_bytes for index in graph.inputs + graph.outputs)
    arrays: dict[str, Any] = {
        "cmd_data": payload,
        "weight_data": constants,
        "weight_region": int(Region.CONSTANTS),
        "scratch_shape": [scratch_bytes],
        "scratch_region": int(Region.ARENA),
        "scratch_size": scratch_bytes,
        "scratch_fast_shape": [cache_bytes * has_cache],
        "scratch_fast_region": Region.CACHE * has_cache,
        "scratch_fast_size": cache_bytes * has_cache,
    }
    variables = [index for index, tensor in enumerate(graph.tensors) if tensor.is_variable]
    for role, indices in (("input", graph.inputs), ("output", graph.outputs), ("variable", variables)):
        arrays |= _tensor_arrays(role, graph, indices, offsets)
    if islands and island.has_separate_io:
        arrays |= _separate_places(graph, island, offsets, path)
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def _separate_places(graph: Subgraph, island: NpuOperator, offsets: Sequence[int], path: str) -> dict[str, Any]:
    """A tensor is known by its place in the arena, which a second shape of it shares. Unused inputs come last."""
    if not {offsets[index] for index in graph.outputs} <= {offsets[index] for index in island.outputs}:
        raise InputError("with separate regions, raw output cannot hold an output that is also an input", path)
    arrays: dict[str, Any] = {}
    for role, region, listed, indices in (
        ("input", INPUT_REGION, island.inputs, graph.inputs),
        ("output", OUTPUT_REGION, island.outputs, graph.outputs),
    ):
        sizes = {offsets[index]: graph.tensors[index].size_bytes for index in (*listed, *indices)}
        moved = dict(zip(sizes, edge_offsets(sizes.values()), strict=False))
        arrays[f"{role}_region"] = [region] * len(indices)
        arrays[f"{role}_offset"] = [moved[offsets[index]] for index in indices]
    return arrays


def _tensor_arrays(role: str, graph: Subgraph, indices: Sequence[int], offsets: Sequence[int]) -> dict[str, Any]:
    tensors = [graph.tensors[index] for index in indices]
    axes = max([_AXES, *(len(tensor.shape) for tensor in tensors)])
    return {
        f"{role}_shape": [[1] * (axes - len(tensor.shape)) + list(tensor.shape) for tensor in tensors],
        f"{role}_elem_size": [np.dtype(tensor.type.dtype).itemsize for tensor in tensors],
        f"{role}_region": [int(Region.ARENA)] * len(tensors),
        f"{role}_offset": [offsets[index] for index in indices],
        f"{role}_quantization": [_quantization(tensor) for tensor in tensors],
    }


def _quantization(tensor: Tensor) -> dict[str, Any]:
    scales, zero_points = (
        (tensor.quantization.scales, tensor.quantization.zero_points) if tensor.quantization else ((), ())
    )
    return {
        "quant_type": "per_channel" if len(scales) > 1 else "per_tensor" if len(scales) else "none",
        "scale": np.array(scales, np.float32),
        "zero_point": np.array(zero_points, np.int32),
    }
