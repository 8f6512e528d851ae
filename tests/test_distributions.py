"""What the distributions declare. test_installing.py installs them."""

import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

import graphport
from tests.distributions import PLUGINS, ROOT, stale


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def ours(requirements):
    return {r.name: r for r in map(Requirement, requirements) if r.name.startswith("graphport")}


def test_every_plugin_has_the_version_and_the_licence():
    assert Version(graphport.__version__).local, "or an index could serve this version"
    assert list(stale()) == [], "run make docs"


@pytest.mark.parametrize("folder", PLUGINS, ids=lambda folder: folder.name)
def test_a_plugin_requires_exactly_the_distributions_that_it_imports(folder):
    code = "".join(path.read_text(encoding="utf-8") for path in folder.glob("graphport_*/**/*.py"))
    imported = {
        name.replace("_", "-") for name in re.findall(r"(?:from|import) (graphport\w*)", code)
    }
    declared = project(folder)
    required = ours(declared["dependencies"])
    assert imported - {declared["name"]} <= required.keys()
    assert {str(r.specifier) for r in required.values()} == {f"=={graphport.__version__}"}
    assert declared["requires-python"] == project(ROOT)["requires-python"]


def test_each_extra_brings_by_path_all_that_its_plugins_require():
    extras = project(ROOT)["optional-dependencies"]

    def plugins(extra):
        listed = ours(text.replace("{root:uri}", "file://") for text in extras[extra])
        further = listed.pop("graphport").extras if "graphport" in listed else ()
        assert all(requirement.url for requirement in listed.values())
        return set(listed).union(*map(plugins, further))

    needs = {project(folder)["name"]: ours(project(folder)["dependencies"]) for folder in PLUGINS}
    for extra in extras:
        brought = plugins(extra)
        assert {name for plugin in brought for name in needs[plugin]} <= {"graphport", *brought}
    assert plugins("all") == needs.keys()
