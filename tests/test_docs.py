"""The README and the manual hold: their links lead somewhere, and their commands, specs and code run.

Commands run as they are written, in a folder where every model is a tiny one and every shipped spec a quick one.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from compiler.target.catalogue import catalogue_of
from compiler.target.resolve import resolve_target
from dse.zoo.catalogue import build_zoo_model
from tests.support.cli import cli
from tests.support.firmware.host_board import HostBoard

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "results/README.md", *sorted(ROOT.glob("docs/*.md"))]
LINKED_PAGES = [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]
QUICK_SPEC = "workloads: ../model.tflite\nspace: {accelerator: [u55-64, u55-128], sram: 64 KiB}\nsteps: 2\n"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return [text for its_language, text in FENCE.findall(page.read_text("utf-8")) if its_language == language]


def pages_with(language):
    """The page on PyTorch needs torch, so `make test-executorch` runs it. The tutorial has a test of its own."""
    pages = [page for page in PAGES if blocks(page, language) and page.stem not in ("pytorch", "tutorial")]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def dead_references(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        if not path.exists() or (anchor and anchor not in anchors(path)):
            yield target
    text = page.read_text("utf-8")
    paths = re.findall(r"`((?:compiler|dse|tests|benchmarks|sweeps|\.ci)/[\w./-]*)`", text)
    paths += [f"benchmarks/{name}" for name in re.findall(r"-m benchmarks\.(\w+)", text)]
    yield from (name for name in paths if not (ROOT / name).exists() and not (ROOT / f"{name}.py").exists())
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    yield from (name for name in re.findall(r"(?:`|^ *)make ([\w-]+)(?=`| *$| +#)", text, re.M) if name not in targets)


def test_links_paths_benchmarks_and_make_targets_exist():
    assert {page.name: dead for page in LINKED_PAGES if (dead := list(dead_references(page)))} == {}


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8").partition("## Manual")[2]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_checker_sees_each_kind_of_dead_reference(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`\n[](#a-b) [](#c) [](d.md) `dse/e.py` `python -m benchmarks.f` `make g` `make test`")
    assert list(dead_references(page)) == ["#c", "d.md", "dse/e.py", "benchmarks/f", "g"]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "model.tflite").write_bytes(build_zoo_model("autoencoder", {"width": 0.1, "input_size": 8}))
    assert cli("compile", folder / "model.tflite", "--output-dir", folder, "--steps", 2).status == 0
    (folder / "sweeps").mkdir()
    for spec in ROOT.glob("sweeps/*.yaml"):
        (folder / "sweeps" / spec.name).write_text(QUICK_SPEC)
    assert cli("run", folder / "sweeps/u55.yaml", "--out", folder / "results/u55", "--jobs", 0).status == 0
    assert cli("compare", folder / "results/baseline", folder / "results/u55", "--accept").status == 0
    shutil.copytree(folder / "results/u55", folder / "nights/first")
    return folder


@pytest.fixture
def project(page, template, tmp_path, monkeypatch):
    """With a stand-in for each model, table and spec that the page's examples name."""
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "project"))
    examples = "".join(text for _, text in FENCE.findall(page.read_text("utf-8")))
    for name in re.findall(r"(?<![\w./*-])\w[\w/*-]*\.tflite", examples):
        path = Path(name.replace("*", "any"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((template / ("model_vela.tflite" if "_vela" in name else "model.tflite")).read_bytes())
    for name in re.findall(r"[\w./-]+/vela\b", examples):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(shutil.which("vela", path=Path(sys.executable).parent), name)
    for text in blocks(page, "csv"):
        Path(re.search(r"\w+\.csv", examples)[0]).write_text(text)
    for text in blocks(page, "yaml"):
        if name := yaml.safe_load(text).get("name"):
            Path(f"{name}.yaml").write_text(text)


def our_commands(page):
    """But for those that read a board's log; the probe's tests simulate a board for that."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        for command in line.split("&&"):
            words = shlex.split(command, comments=True)
            if words and Path(words[0]).name == "ethosu-dse" and "serial.log" not in words:
                yield words[1:]


@pages_with("sh")
@pytest.mark.usefixtures("project")
def test_the_commands_run(page):
    for words in our_commands(page):
        arguments = [each for word in words for each in (sorted(Path().glob(word)) if "*" in word else [word])]
        if words[0] == "init":
            Path("sweeps/u55.yaml").unlink()
        status, _, err = cli(*arguments, *["--jobs", 0] * (words[0] in ("run", "size")))
        # A comparison of stand-ins may well find a regression.
        assert status == 0 or (status, words[0]) == (1, "compare"), f"{shlex.join(words)}: {err}"
        Path("sweeps/u55.yaml").write_text(QUICK_SPEC)
        if words[0] == "probe":  # a simulated board does the user's part
            hardware = resolve_target("ethos-u55-256", config_files=["probe/vela.ini"]).hardware
            Path("serial.log").write_text(HostBoard("probe/firmware", hardware).self_test())


@pages_with("yaml")
@pytest.mark.usefixtures("project")
def test_the_specs_resolve(page):
    for text in blocks(page, "yaml"):
        Path("shown.yaml").write_text(text if "workloads:" in text else f"workloads: model.tflite\n{text}")
        status, _, err = cli("run", "shown.yaml", "--dry-run")
        assert status == 0, err


@pages_with("ini")
def test_the_ini_files_load(page):
    for text in blocks(page, "ini"):
        assert catalogue_of([(page.name, text)]).from_files


@pages_with("python")
@pytest.mark.usefixtures("project")
def test_the_code_runs(page):
    """Examples of our public interface are run. Others need a cluster or more context, and must only parse."""
    names = {}
    for text in blocks(page, "python"):
        code = compile(text, page.name, "exec")
        if names or re.search(r"(dse|compiler)(\.| import )api", text):
            exec(code, names)
