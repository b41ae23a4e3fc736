from graphlib import TopologicalSorter

import grimp


def test_no_import_goes_in_a_circle():
    graph = grimp.build_graph("drugrx", "hpcjobs", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100
