import os
import shutil
import sys
import sysconfig

import pytest

from e2e.harness.cache import CHECKOUT
from e2e.harness.processes import CommandError, run
from infershift import __version__


def test_the_operator_folder_does_not_shadow_the_standard_library():
    assert not (CHECKOUT / "operator/__init__.py").exists()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_gives_a_working_command_outside_the_checkout(tmp_path, source):
    copy, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(CHECKOUT / "operator", copy / "operator")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, copy)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, copy)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        for step in (["init"], ["add", "."], ["commit", "--message=test"]):
            run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *step, cwd=copy)
        requirement = f"git+{copy.as_uri()}"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, requirement)

    # Without the site module, dependencies are found but the editable install is not.
    path = os.pathsep.join([str(target), sysconfig.get_path("purelib")])
    options = {"cwd": tmp_path, "env": {"PYTHONPATH": path, "KUBECONFIG": str(tmp_path / "absent")}}
    command = (sys.executable, "-S", target / "bin/infershift")
    assert run(*command, "--version", **options) == f"infershift, version {__version__}\n"
    for arguments in (
        ["operator", "--image=i"],
        ["gateway", "--workload=w", "--namespace=n", "--pod-name=p"],
    ):
        with pytest.raises(CommandError, match="Error: found no cluster to connect to"):
            run(*command, *arguments, **options)
