"""The rules of docs/developing.md that import-linter cannot state."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import objadapt

ROOT = Path(objadapt.__file__).parent
TREES = {
    path.relative_to(ROOT).with_suffix("").parts: ast.parse(path.read_bytes())
    for path in ROOT.rglob("*.py")
}


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_an_underscored_name_is_imported_only_inside_its_package():
    intrusions = []
    for module, tree in TREES.items():
        for name in imported(tree):
            package, *path = name.split(".")
            private = [i for i, part in enumerate(path) if part[0] == "_" and part[-1] != "_"]
            if package == "objadapt" and any(list(module[:i]) != path[:i] for i in private):
                intrusions.append(f"{'.'.join(module)} imports {name}")
    assert not intrusions


def test_no_two_types_share_a_name():
    homes = defaultdict(list)
    for module, tree in TREES.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(module)
            elif isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) == "TypeAlias":
                homes[node.target.id].append(module)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}


def test_the_manual_finds_each_equation_in_the_code():
    checkout = Path(__file__).parents[1]
    manual = (checkout / "docs" / "developing.md").read_text(encoding="utf-8")
    section = manual.split("## From the sources to the code")[1].split("\n## ")[0]
    rows = re.findall(r"\| `(\S+\.pyx?)` \| (.+) \|", section)
    assert len(rows) >= 20
    for file, names in rows:
        source = (checkout / "objadapt" / file).read_text(encoding="utf-8")
        for name in re.findall(r"`(\w+)`", names):
            assert re.search(rf"(def|class) [\w ]*\b{name}\b", source), f"{name} in {file}"
