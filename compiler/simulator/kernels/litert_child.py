"""The process that `litert.py` starts. It answers each pickled request until its input ends."""

from __future__ import annotations

import os
import pickle
from collections.abc import Sequence
from typing import Any


def _outputs(data: bytes, inputs: Sequence[int], outputs: Sequence[int], inferences: Sequence[Any]) -> list[Any]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(model_content=data, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    for inference in inferences:
        for index, values in zip(inputs, inference, strict=True):
            interpreter.set_tensor(index, values)
        interpreter.invoke()
    return [interpreter.get_tensor(index) for index in outputs]


def _serve() -> None:
    with os.fdopen(os.dup(1), "wb") as answers, os.fdopen(0, "rb") as requests:
        os.dup2(2, 1)  # what a kernel prints must not get among the answers
        while requests.peek(1):
            request = pickle.load(requests)
            answer: list[Any] | str
            try:
                answer = _outputs(*request)
            except Exception as error:
                answer = " ".join(str(error).split())
            pickle.dump(answer, answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
