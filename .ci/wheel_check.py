"""Installs the project as a stranger would, and runs the tutorial and the main job from that installation.

python .ci/wheel_check.py [--from-git]

The environment is new, lies outside the checkout, has no extras and is read-only. Every dependency must come as a
wheel, and PATH holds no compiler. `--from-git` installs the last commit by its URL, not a wheel of the working tree.
"""

import argparse
import csv
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("compiler", "dse")
MAIN_JOB = ("init", "run sweeps/u55.yaml", "size results/u55", "explain results/u55", "export results/u55")
SMALL_SPEC = "workloads: zoo:ds_cnn\nspace: {accelerator: u55-128, sram: 256 KiB}\n"


def run(*command, **options):
    print("+", *command, flush=True)
    return subprocess.run(command, check=True, **options).stdout


def source_files():
    """By git, which leaves out what an earlier build left behind."""
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [Path(name) for name in names if (ROOT / name).is_file()]


def build_wheel(python, scratch):
    """From a copy, since setuptools would pack stale files of the checkout's build folder."""
    for name in source_files():
        (scratch / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, scratch / "source" / name)
    run(python, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", scratch, scratch / "source")
    return next(scratch.glob("*.whl"))


def check_package_data(installed):
    wanted = [name for name in source_files() if name.parts[0] in PACKAGES]
    if missing := [str(name) for name in wanted if not (installed / name).exists()]:
        sys.exit(f"the wheel lacks {', '.join(missing)}")


def make_read_only(folder):
    for path in (folder, *folder.rglob("*")):
        path.chmod(path.stat().st_mode & ~0o222)


def without_roots_rights():
    """The start of a command for which read-only files are so, even in a container that runs as root."""
    is_root = sys.platform == "linux" and os.geteuid() == 0
    return [shutil.which("setpriv"), "--bounding-set=-dac_override"] if is_root and shutil.which("setpriv") else []


def as_a_stranger(scripts, scratch):
    """Options for `run`."""
    work = scratch / "my désigns"
    work.mkdir()
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "NUMBA", "XDG"))}
    environment |= {"PATH": str(scripts), "HOME": str(scratch / "home"), "ETHOSU_DSE_CACHE_DIR": str(scratch / "cache")}
    return {"cwd": work, "env": environment, "stdout": subprocess.PIPE, "encoding": "utf-8"}


def run_tutorial(scripts, options):
    tutorial = runpy.run_path(str(ROOT / "tests/support/tutorial.py"))
    run(scripts / "python", "-c", tutorial["WRITE_MODEL"], **options)
    for step in tutorial["tutorial_steps"]():
        printed = run(*without_roots_rights(), scripts / "ethosu-dse", *step.arguments, **options)
        if missing := step.missing_from(printed):
            sys.exit(f"{printed}\nthe tutorial also shows {missing}")


def run_main_job(scripts, options):
    work = options["cwd"]
    (work / "verified.yaml").write_text(SMALL_SPEC, encoding="utf-8")
    for command in (*MAIN_JOB, "run verified.yaml --verify"):
        run(*without_roots_rights(), scripts / "ethosu-dse", *command.split(), **options)
    if not (work / "results/u55/report.html").stat().st_size:
        sys.exit("the report is empty")
    with (work / "results/verified/verify.csv").open(encoding="utf-8") as file:
        if {row["passed"] for row in csv.DictReader(file)} != {"true"}:
            sys.exit("the installation did not compare the values of every program")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--from-git", action="store_true")
    from_git = parser.parse_args().from_git
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        venv.create(scratch / "venv", with_pip=True, symlinks=os.name != "nt")
        scripts = scratch / "venv" / ("Scripts" if os.name == "nt" else "bin")
        python = scripts / "python"
        project = f"git+{ROOT.as_uri()}" if from_git else build_wheel(python, scratch)
        run(python, "-m", "pip", "install", "--quiet", "--only-binary=:all:", "-c", ROOT / "constraints.txt", project)
        installed = next((scratch / "venv").glob("**/site-packages"))
        check_package_data(installed)
        make_read_only(installed)
        options = as_a_stranger(scripts, scratch)
        run_tutorial(scripts, options)
        run_main_job(scripts, options)
    print("the installed project runs the tutorial and the main job")


if __name__ == "__main__":
    main()
