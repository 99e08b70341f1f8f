"""One project with accents everywhere, made in UTF-8 and never changed. Tests work on copies."""

import shutil

import pytest

from digline.host.loader.imports import forget_files
from support.folder import Folder

FILES = {
    "suite.py": '''
        import os
        from pathlib import Path

        from digline.core import Contains
        from digline.run import Response, Suite, read_cases
        from digline.targets import PromptTemplate

        from menu import DRINK

        HERE = Path(__file__).parent
        prompt = PromptTemplate(HERE / "però.txt")
        order = """caffè
        latte"""
        suite = Suite(
            "acme",
            "qualità",
            "bar",
            [Contains(order, name="così")],
            read_cases(HERE / "città.csv"),
            artifacts=["però.txt"],
            pinned=["però.txt"],
            record_responses=True,
        )


        def target(case):
            answer = DRINK if "BREAK" in os.environ else order
            return Response(answer, input=prompt.render(case.vars))
    ''',
    "menu.py": 'DRINK = "tè"\n',
    "però.txt": "Sii così gentile.\n{question}\n",
    "città.csv": "id,question\nlunedì,Un caffè?\n図書館,コーヒー?\n",
}


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """A baseline, then a run in which both cases got worse, and its rejection."""
    folder = Folder(tmp_path_factory.mktemp("clean"))
    for name, text in FILES.items():
        folder.write(f"prove è/{name}", text)
    suite = {"suite": "prove è/suite.py"}
    folder.approved = folder.run_and_promote(**suite)
    folder.worse = folder.run(env={"BREAK": "1"}, **suite)
    folder.digline("register", "--run", "latest", "--disposition", "rejected", **suite)
    return folder


@pytest.fixture
def project(clean, tmp_path, monkeypatch):
    """A copy, as the working directory. The accent of its own name is decomposed, as on a Mac."""
    path = shutil.copytree(clean.path, tmp_path / "Mes e\u0301valuations")
    monkeypatch.chdir(path)
    monkeypatch.setenv("DIGLINE_SUITE", "prove è/suite.py")
    yield Folder(path)
    forget_files()
