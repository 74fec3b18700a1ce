import ast

import grimp
import pytest

from groundflow.cache.code import PACKAGE, UNKEYED, code_digest, module_digests


def is_keyed(path):
    return not any(f"{path.removesuffix('.py')}/".startswith(f"{name}/") for name in UNKEYED)


def test_every_closure_holds_what_a_real_parser_finds():
    graph = grimp.build_graph("groundflow", exclude_type_checking_imports=True, cache_dir=None)
    paths = {module: module.removeprefix("groundflow.").replace(".", "/") for module in graph.modules}
    files = {
        module: f"{path}/__init__.py" if (PACKAGE / path).is_dir() else f"{path}.py" for module, path in paths.items()
    }
    for module, file in list(files.items()):
        if module == "groundflow" or not is_keyed(file):
            del files[module]
            for imported in list(graph.find_modules_directly_imported_by(module)):
                graph.remove_import(importer=module, imported=imported)
    assert len(files) > 50
    for module in files:
        expected = {files[each] for each in graph.find_upstream_modules(module) | {module} if each in files}
        assert expected <= module_digests([module]).keys(), module


def test_training_rests_on_its_loss_but_on_no_family_and_no_report():
    files = module_digests(["groundflow.training.train"])
    assert "seg2click/loss.py" in files
    assert not [file for file in files if file.startswith(("report/", "backbones/families/"))]


def test_generated_screens_rest_on_their_tables_and_styles():
    files = module_digests(["groundflow.data.screens.vocabulary", "groundflow.data.screens.widgets.lists"])
    assert {"data/screens/tables/wordings.yaml", "data/screens/widgets/panes.css"} <= files.keys()


def test_only_families_are_imported_by_name():
    """A closure could not follow it."""
    names = [path.relative_to(PACKAGE).as_posix() for path in PACKAGE.glob("*/**/*.py")]
    sources = {name: (PACKAGE / name).read_text() for name in names if is_keyed(name)}
    by_name = {name for name, source in sources.items() if "import_module" in source or "resolve_name" in source}
    assert by_name == {"backbones/loading.py", "backbones/processor.py"}


def test_reformatting_any_module_keeps_its_digest():
    for path in sorted(PACKAGE.glob("seg2click/*.py")):
        source = path.read_bytes()
        assert code_digest(f'"""Another docstring."""\n{ast.unparse(ast.parse(source))}  # hm'.encode()) == code_digest(
            source
        )


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x = 1", "x = 1.0"),
        ("x = 1", "x = True"),
        ("x = 0", "x = None"),
        ("x = 'a'", "x = 'a '"),
        ("x = a - b", "x = b - a"),
        ("x = a[1:]", "x = a[:1]"),
        ("if a:\n  b()\n  c()", "if a:\n  b()\nc()"),
        ("from . import a", "from .. import a"),
    ],
)
def test_any_change_of_meaning_changes_the_digest(one, other):
    assert code_digest(one.encode()) != code_digest(other.encode())
