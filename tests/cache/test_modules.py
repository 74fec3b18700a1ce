import grimp

from groundflow.cache.modules import PACKAGE, UNKEYED, module_digests


def test_every_closure_is_what_a_real_parser_finds():
    graph = grimp.build_graph("groundflow", exclude_type_checking_imports=True, cache_dir=None)
    files = {module: module.removeprefix("groundflow.").replace(".", "/") + ".py" for module in graph.modules}
    for module, file in list(files.items()):
        if not (PACKAGE / file).exists() or module.split(".")[1] in UNKEYED:
            del files[module]
            for imported in list(graph.find_modules_directly_imported_by(module)):
                graph.remove_import(importer=module, imported=imported)
    assert len(files) > 50
    for module in files:
        expected = {files[each] for each in graph.find_upstream_modules(module) | {module} if each in files}
        assert {file for file in module_digests([module]) if file.endswith(".py")} == expected, module


def test_no_keyed_module_imports_by_name():
    """A closure could not follow it."""
    keyed = [path for path in PACKAGE.glob("*/**/*.py") if path.relative_to(PACKAGE).parts[0] not in UNKEYED]
    assert [path for path in keyed if "import_module" in path.read_text()] == []
