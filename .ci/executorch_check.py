"""Runs docs/pytorch.md through the real ExecuTorch, and then what can go wrong. `make test-executorch` calls it."""

import contextlib
import io
import json
import re
import runpy
import shlex
import tempfile
import time
import warnings
from pathlib import Path

from compiler.formats.executorch.reader import read_pte
from compiler.formats.raw.npz import read_npz
from compiler.frontends.executorch.delegates import compiled_delegates
from dse import api
from dse.cli.main import run_command

PAGE = Path(__file__).resolve().parents[1] / "docs/pytorch.md"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def command(line):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        status = run_command(shlex.split(line))
    assert status == 0, f"ethosu-dse {line} exited with {status}:\n{out.getvalue()}"
    return out.getvalue()


def simulated(compiled, source):
    fields = json.loads(command(f"simulate {compiled} --against {source} --json"))
    assert fields["passed"] is True, fields
    return fields


def raised(kind, action):
    try:
        action()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__} was raised")


def run_page():
    """Gives the names that its Python defines."""
    names = {}
    for language, text in FENCE.findall(PAGE.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(text, PAGE.name, "exec"), names)
        for line in re.findall(r"^ethosu-dse (.*)", text, re.MULTILINE):
            command(line + " --jobs 0" * line.startswith("size"))
    return names


def assert_is_the_exported_design(compiled, source, folder):
    """Byte for byte, and with no more SRAM or flash than was promised."""
    [manifest] = Path(folder).glob("*/export.json")
    [model] = json.loads(manifest.read_text())["models"]
    exported = [read_npz(manifest.with_name(each["file"]).read_bytes()) for each in model["delegates"]]
    built = compiled_delegates(read_pte(Path(compiled).read_bytes()))
    assert [(each.payload, each.constants) for each in built] == [(each.payload, each.constants) for each in exported]
    fields = simulated(compiled, source)
    assert (fields["cycles"], fields["arena_bytes"]) == (model["cycles"], model["scratch_bytes"]), (fields, model)
    assert fields["sram_bytes"] <= model["sram_bytes"], (fields, model)
    return fields


def quantise(page, model, *example):
    """Makes the page's `save` export another model."""
    torch = page["torch"]
    graph = torch.export.export(model.eval(), example).module(check_guards=False)
    prepared = page["prepare_pt2e"](graph, page["quantizer"])
    prepared(*example)
    page.update(quantised=page["convert_pt2e"](prepared), example=example)


def check_the_example(page):
    assert_is_the_exported_design("keyword_sized.pte", "keyword.pte", "output")
    assert simulated("keyword_u55.pte", "keyword.pte")["arena_bytes"] <= 32 * 1024


def check_failures(page):
    """The folder keeps an earlier program, which ExecuTorch would pack if a failure did not raise."""
    from executorch.backends.arm import arm_vela

    def lower():
        spec = page["EthosUCompileSpec"]("ethos-u55-128").dump_intermediate_artifacts_to("with a space")
        page["save"](page["EthosUPartitioner"](spec), "again.pte")

    Path("with a space").mkdir()
    tosa = read_pte(Path("keyword.pte").read_bytes()).delegate_calls[0].delegate.blob
    flags = ["--accelerator-config=ethos-u55-128", "--output-format=raw"]
    api.use_in_executorch()
    assert arm_vela.vela_compile(tosa, [*flags], intermediate_path="with a space").processed_bytes
    api.use_in_executorch(arena_cache_bytes=64)
    assert raised(api.DoesNotFitError, lower).needed_bytes > 64 and not Path("again.pte").exists()
    error = raised(
        api.InputError, lambda: arm_vela.vela_compile(tosa[:200], [*flags], intermediate_path="with a space")
    )
    assert "truncated" in str(error), error


def check_two_delegates_on_a_u65(page):
    torch, nn = page["torch"], page["nn"]

    class Sorting(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Conv2d(3, 24, 3), nn.Conv2d(24, 8, 3)

        def forward(self, x):
            return self.second(torch.sort(self.first(x)).values)

    quantise(page, Sorting(), torch.randn(1, 3, 16, 16))
    page["save"](page["TOSAPartitioner"](page["TosaCompileSpec"](page["compile_spec"].tosa_spec)), "sorting.pte")
    space = {"accelerator": "u65-256", "memory_mode": "Dedicated_Sram", "sram": "8 KiB"}
    [design] = api.run({"workloads": str(Path("sorting.pte").resolve()), "space": space}, out="sorting")
    command(f"export sorting {design.id} --out sorted")
    [module] = Path("sorted").glob("*/build_sorting.py")
    page["save"](runpy.run_path(str(module))["partitioner"](), "sorting_u65.pte")
    fields = assert_is_the_exported_design("sorting_u65.pte", "sorting.pte", "sorted")
    assert 0 < fields["cache_bytes"] <= 8192 and fields["cpu_ops"] == 5, fields
    assert 0 <= design.columns["flash_bytes"] - Path("sorting_u65.pte").stat().st_size <= 2 * 1.6 * 1024


def check_an_unused_input(page):
    torch = page["torch"]

    class Ignoring(page["nn"].Module):
        def forward(self, x, y):
            return x + torch.ones_like(y)

    quantise(page, Ignoring(), torch.randn(1, 8), torch.randn(1, 8))
    api.use_in_executorch()
    error = raised(api.InputError, lambda: page["save"](page["EthosUPartitioner"](page["compile_spec"]), "unused.pte"))
    assert "would be called with 2" in str(error), error


def check_the_vela_that_executorch_pins(page):
    spec = {
        "workloads": str(Path("keyword.pte").resolve()),
        "space": {"accelerator": "u55-128", "compiler": "vela", "sram": "1 MiB"},
    }
    [design] = api.run(spec, out="rival")
    assert design.rank == 1, design.reason
    command("export rival --out rivals")


def check_the_u85(page):
    api.use_in_executorch(strategy="Size")
    page["save"](page["EthosUPartitioner"](page["EthosUCompileSpec"]("ethos-u85-256")), "u85.pte")
    assert simulated("u85.pte", "sorting.pte")["accelerator"] == "ethos-u85-256"


CHECKS = (
    check_the_example,
    check_the_vela_that_executorch_pins,
    check_failures,
    check_an_unused_input,
    check_two_delegates_on_a_u65,
    check_the_u85,
)


def main():
    warnings.filterwarnings("ignore", category=FutureWarning)  # torch's own, for each copy of a graph
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        started = time.monotonic()
        with contextlib.redirect_stdout(io.StringIO()):
            page = run_page()
        for check in CHECKS:
            with contextlib.redirect_stdout(io.StringIO()):
                check(page)
            print(f"{check.__name__}: passed after {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
