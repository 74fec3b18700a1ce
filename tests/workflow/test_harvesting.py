import json
import os
import shutil

import pytest

from tests.project import Project


@pytest.mark.slow
def test_a_folder_of_pages_is_harvested_again_only_when_its_content_changes(tmp_path):
    project = Project(tmp_path)
    (project / "site/css").mkdir(parents=True)
    (project / "site/css/loop").symlink_to("..")
    (project / "site/index.html").write_text(
        "<link rel=stylesheet href=/css/a.css><button>Pay</button><a href=x>Go</a>"
    )
    (style := project / "site/css/a.css").write_text("a { opacity: 1 }")
    source = {"path": "results/screens/site/screens.json", "images": "results/screens/site/images"}
    project.configure(screens={"site": {"pages": "site", "count": 2, "seed": 1}}, sources={"site": source})
    project.run("data")
    assert json.loads((project / "results/data/site/summary.json").read_text())["targets"] == 4

    shutil.copytree(project / "site", project / "moved", symlinks=True, copy_function=shutil.copy)
    project.configure(screens={"site": {"pages": "moved"}})
    assert project.run("data").computed == set()

    style, before = project / "moved/css/a.css", style.stat()
    style.write_text("a { opacity: 0 }")
    os.utime(style, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "generate_screens" in project.run("data").stages
    assert json.loads((project / "results/data/site/summary.json").read_text())["targets"] == 2

    project.configure(screens={"site": {"count": 3}})
    assert "count was 2 and is 3" in project.stale()["generate_screens/site"]
    for pages, fault in ((".", "a folder of their own"), ("absent", "no folder absent")):
        project.configure(screens={"site": {"pages": pages}})
        assert fault in project.run("data", fails=True).output
