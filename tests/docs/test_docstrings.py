"""The API reference is made from docstrings, so each export has one, and their examples run."""

import ast
import importlib
import inspect
import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "python"
PACKAGES = [
    "digline.core",
    "digline.run",
    "digline.targets",
    "digline.recorder",
    "digline_openai",
    "digline_anthropic",
    "digline_bedrock",
]


def written_docstrings(module):
    """From the source: at run time a dataclass makes one up, and a constant has none."""
    body = ast.parse(inspect.getsource(importlib.import_module(module))).body
    found = {}
    for node, after in zip(body, [*body[1:], None], strict=True):
        match node, after:
            case ast.ClassDef() | ast.FunctionDef(), _:
                found[node.name] = ast.get_docstring(node)
            case (
                ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = inspect.cleandoc(text)
    return found


def exported_docstrings(package):
    stub = SOURCE / package.replace(".", "/") / "__init__.pyi"
    imports = re.findall(r"from (\S+) import (\w+)", stub.read_text()) if stub.exists() else []
    homes = {name: home for home, name in imports}
    written = {module: written_docstrings(module) for module in {package, *homes.values()}}
    names = importlib.import_module(package).__all__
    return {name: written[homes.get(name, package)].get(name) for name in names}


@pytest.mark.parametrize("package", PACKAGES)
def test_every_export_has_a_docstring_whose_examples_run(package):
    docstrings = exported_docstrings(package)
    assert docstrings
    assert [name for name, text in docstrings.items() if not text] == []
    for name, text in docstrings.items():
        for example in re.findall(r"^```python\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
            exec(compile(example, f"<docstring of {name}>", "exec"), {"__name__": __name__})
