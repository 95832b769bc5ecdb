"""How the modules of the package depend on each other, and on other packages."""

import graphlib
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import grimp
import pytest

from tests.runtime.jobs import ROOT


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("bgdask", include_external_packages=True, cache_dir=None)


def test_no_modules_import_each_other(graph):
    """Even inside a function, or only for types. The package itself is a lazy list of names."""
    modules = graph.find_descendants("bgdask")
    imports = {module: graph.find_modules_directly_imported_by(module) for module in modules}
    graphlib.TopologicalSorter(imports).prepare()  # Raises CycleError, which names the cycle.


def test_every_imported_package_is_declared(graph):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for_users = [extras[name] for name in extras.keys() - {"test", "lint", "bench"}]
    lines = [line for lines in (project["dependencies"], *for_users) for line in lines]
    declared = {re.match(r"[\w-]+", line)[0] for line in lines}
    imported = {name.partition(".")[0] for name in graph.modules}
    providers = packages_distributions()
    for name in imported - sys.stdlib_module_names - {"bgdask"}:
        assert declared & {p.lower().replace("_", "-") for p in providers.get(name, [name])}, name
