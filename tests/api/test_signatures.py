"""The public functions, as `help`, an editor and mypy see them."""

import ast
import inspect
import subprocess
import sys
import typing
from pathlib import Path

import click
import pytest

import bgdask
from bgdask import settings
from bgdask.cli.main import cli

ROOT = Path(bgdask.__file__).parents[1]
FUNCTIONS = [name for name in bgdask.__all__ if name.islower()]
WITH_SETTINGS = [name for name in FUNCTIONS if hasattr(getattr(bgdask, name), "groups")]


def members(annotation):
    return set(typing.get_args(annotation | None)) - {type(None)}


def command_of(name):
    if name.startswith("survey_"):
        return cli.commands["survey"].commands[name.removeprefix("survey_")]
    return cli.commands.get(name.removeprefix("dry_"))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_has_a_name_and_a_type(name):
    signature = inspect.signature(getattr(bgdask, name))
    vague = inspect.Parameter.empty, typing.Any
    assert signature.return_annotation not in vague
    for parameter in signature.parameters.values():
        assert parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        assert parameter.annotation not in vague


@pytest.mark.parametrize("name", WITH_SETTINGS)
def test_keywords_agree_with_the_settings(name):
    function = getattr(bgdask, name)
    keywords = inspect.signature(function).parameters
    fields = {key: f for group in function.groups for key, f in group.model_fields.items()}
    for key in fields.keys() & keywords:
        declared, taken = members(fields[key].annotation), members(keywords[key].annotation)
        if declared == {tuple[str, ...]}:
            assert [typing.get_args(kind) for kind in taken] == [(str,)], key
        else:
            assert declared <= taken, key
        assert keywords[key].default is None, key
        assert f"{key}: {fields[key].description}" in function.__doc__
    if command := command_of(name):
        options = {p.name for p in command.params if isinstance(p, click.Option)}
        assert options & fields.keys() == keywords.keys() & fields.keys()
    assert ">>> " in function.__doc__


def test_a_rebuild_takes_only_the_settings_that_it_can_change():
    keywords = inspect.signature(bgdask.rebuild).parameters
    assert keywords.keys() & settings.Settings.model_fields.keys() == settings.REBUILT


@pytest.mark.parametrize("name", WITH_SETTINGS)
def test_a_misspelt_keyword_is_a_usage_error(name):
    function = getattr(bgdask, name)
    keyword = list(inspect.signature(function).parameters)[-1]
    with pytest.raises(bgdask.UsageError, match=f"'{keyword}x'; did you mean '{keyword}'"):
        function(**{f"{keyword}x": 1})


def test_type_checkers_see_the_names_that_python_loads():
    tree = ast.parse(Path(bgdask.__file__).read_text())
    seen = {
        name.asname: node.module
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("bgdask")
        for name in node.names
    }
    assert seen == {name: getattr(bgdask, name).__module__ for name in bgdask.__all__}


def test_the_package_and_its_help_load_no_heavy_library():
    script = (
        "import sys, bgdask.cli.main as m; m.cli(['run', '--help'], standalone_mode=False);"
        "assert not {'numpy', 'dask', 'zarr', 'av'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)


def test_mypy_checks_a_users_script(tmp_path):
    (script := tmp_path / "script.py").write_text(
        """\
from pathlib import Path
import bgdask
outcome = bgdask.run([Path("a"), "b"], "s.zarr", workers=2, fps="30000/1001", ignore=["0,0,9,9"])
status: int = outcome.exit_status
bgdask.run("a", "s.zarr", sensitivty=0.6)
bgdask.run("a", "s.zarr", workers="two")
bgdask.rebuild("s.zarr", fps=5)
bgdask.evnts("s.zarr")
"""
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", str(script)]
    printed = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
    errors = {int(line.split(":")[1]): line for line in printed.splitlines() if ": error: " in line}
    assert list(errors) == [5, 6, 7, 8], printed
    assert 'Unexpected keyword argument "sensitivty" for "run"' in errors[5]
