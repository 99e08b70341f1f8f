"""A store with a few runs, and the viewer on it: fixtures for the tests of pages."""

import pytest

from support.documents import baseline, case, document, dumps, key_of, lay_out, run_file, verdict
from support.folder import Folder
from support.pages import answered, viewing

ODD_IDS = ["a/b ?#%&é", "..", "two\nlines", '<img src=x onerror="alert(1)">']


def _run(make, score, accuracy, **more):
    sampled = verdict(score, samples=[score - 0.05, score + 0.05], reason="<b>curt</b>")
    return make(
        case("refund", sampled, responses=answered("<script>alert(1)</script>" + "x" * 300)),
        *(case(case_id, score) for case_id in ODD_IDS),
        *(case(f"steady-{n:03}", 0.9) for n in range(120)),
        aggregate=[verdict(accuracy, "accuracy", "00000000000000bb", tolerance=0.2)],
        **more,
    )


def _lay_out(folder):
    """A baseline, an earlier run that is better, and the latest, which is worse."""
    before = _run(baseline, 0.8, 0.9)
    earlier = _run(document, 0.9, 0.95, created_at="2026-03-05T10:00:00+00:00", environment="lab")
    folder.write(run_file(earlier), dumps(earlier).encode())
    folder.latest = lay_out(folder, _run(document, 0.3, 0.8), before)
    folder.earlier, folder.baseline, folder.odd_ids = key_of(earlier), key_of(before), ODD_IDS
    return folder


@pytest.fixture
def project(folder):
    return _lay_out(folder)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A read-only viewer, for tests that change nothing."""
    project = _lay_out(Folder(tmp_path_factory.mktemp("site")))
    project.digline("register", "--run", "latest", "--disposition", "rejected")
    with viewing(project) as web:
        web.project = project
        yield web
