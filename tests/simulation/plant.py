"""Plants each bug of bugs/ in a copy of the library, and fails unless the simulator catches it.

plant.py BUILD_FOLDER [NAME...]. Only the objects that a patch touches are compiled again.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SEEDS = 30_000


def library_with(patch, build, scratch):
    shutil.copytree(ROOT / "src", scratch / "src")
    subprocess.run(["git", "apply", patch], cwd=scratch, check=True)
    [source] = re.findall(r"^\+\+\+ b/(.*)", patch.read_text(), re.MULTILINE)
    [unit] = (each for each in build.rglob("unity_*.cxx") if f"/{source}" in each.read_text())
    target = f"{unit.relative_to(build)}.o"
    (scratch / "unit.cxx").write_text(unit.read_text().replace(f"{ROOT}/src", f"{scratch}/src"))

    def command(output):
        words = ["ninja", "-t", "commands", "-s", output]
        return subprocess.check_output(words, cwd=build, text=True)

    compiling = re.sub(r" -MD .*", " -O0 -c {0}/unit.cxx -o {0}/unit.o", command(target))
    linking = command("libkeylake.so").replace(target, "{0}/unit.o")
    linking = linking.replace("-o libkeylake.so", "-o {0}/libkeylake.so")
    for line in (compiling, linking):
        subprocess.run(line.format(scratch), shell=True, cwd=build, check=True)
    return scratch / "libkeylake.so"


def is_caught(patch, build):
    with TemporaryDirectory() as scratch:
        planted = os.environ | {"LD_PRELOAD": str(library_with(patch, build, Path(scratch)))}
        simulator = [build / "tests/simulation/keylake_simulator", "0", str(SEEDS)]
        output = subprocess.run(simulator, env=planted, capture_output=True, text=True).stdout
    verdicts = re.findall(r"^seed \d+ fails: .{0,100}", output, re.MULTILINE)
    print(f"{patch.stem}: {verdicts[0] if verdicts else 'NOT CAUGHT'}", flush=True)
    return bool(verdicts)


if __name__ == "__main__":
    folder, names = Path(sys.argv[1]).resolve(), sys.argv[2:]
    patches = [HERE / f"bugs/{name}.patch" for name in names] or sorted(HERE.glob("bugs/*.patch"))
    results = [is_caught(patch, folder) for patch in patches]
    sys.exit(0 if results and all(results) else 1)
