"""Hashes of settings, files and code, which name cached cohorts and stored runs."""

import ast
import hashlib
import json
import sys
from functools import cache
from pathlib import Path


def digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_fingerprint(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@cache
def code_fingerprint(*modules: str) -> str:
    """Hash these modules and all that they import from their own packages or from drugrx.

    Comments, docstrings and layout do not count. The top-level packages must be imported already.
    """
    packages = {"drugrx", *(module.partition(".")[0] for module in modules)}
    found: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module in found or module.partition(".")[0] not in packages:
            continue
        if path := _source_file(module):
            found[module], imports = _read(module, path)
            pending += imports
    return digest(found)


def _source_file(module: str) -> Path | None:
    top, *parts = module.split(".")
    package = sys.modules[top]
    if not hasattr(package, "__path__"):
        return None if parts or not package.__file__ else Path(package.__file__)
    stems = [Path(root, *parts) for root in package.__path__]
    files = [file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py"))]
    return next((file for file in files if file.is_file()), None)


@cache
def _read(module: str, path: Path) -> tuple[str, list[str]]:
    tree = ast.parse(path.read_bytes())
    package = module.split(".")[: None if path.name == "__init__.py" else -1]
    imports: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            anchor = package[: len(package) + 1 - node.level] if node.level else []
            base = ".".join([*anchor, *filter(None, [node.module])])
            imports += [base, *(f"{base}.{alias.name}" for alias in node.names)]
        elif isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
    return digest(ast.unparse(tree)), imports


def _is_docstring(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
