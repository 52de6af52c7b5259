from base64 import b64encode

import pytest

import honspark
from tests.support.auditing import PLAIN_PAGE, QUESTIONS
from tests.support.browser import launch_chromium, open_tab
from tests.support.commands import run_honspark
from tests.support.desks import start_desk
from tests.support.servers import serve_routes

TITLE = "<script>alert(1)</script>"


@pytest.fixture
def server():
    with serve_routes({"/a.html": PLAIN_PAGE, "/b.html": PLAIN_PAGE}) as server:
        server.sheet = f"url,group\n{server.url}/a.html,{TITLE}\n{server.url}/b.html,$x^$\n"
        yield server


def upload_sheet(desk, sheet, checklist=QUESTIONS, **fields):
    files = {"content": sheet, "checklist_content": checklist}
    return desk.post(
        "/api/audits", json={name: b64encode(text.encode()).decode() for name, text in files.items()} | fields
    )


def wait_for_audit(desk, response):
    run_id = response.json()["run_id"]
    assert desk.wait_for(f"/api/audits/{run_id}", lambda audit: audit["state"] in ("done", "failed"))["error"] is None
    return run_id


def test_an_upload_reaches_no_private_address(server, tmp_path):
    with start_desk(warehouse=tmp_path) as desk:
        run_id = wait_for_audit(desk, upload_sheet(desk, server.sheet))
        rows = desk.get(f"/api/audits/{run_id}/files/json").json()
    assert server.requests == [] and "private" in rows[0]["page_error"]


def test_faulty_uploads_are_refused(tmp_path):
    with start_desk(warehouse=tmp_path) as desk:
        for response, message in (
            (upload_sheet(desk, "no address"), "The file lists no"),
            (upload_sheet(desk, "a.example", QUESTIONS.replace("[1, 5]", "[5, 1]")), "line 10: items.clarity.scale"),
            (upload_sheet(desk, "a.example", checklists=[str(tmp_path)]), "not a checklist of this desk"),
        ):
            assert response.status_code == 400 and message in response.json()["error"]
        assert desk.get("/audits/absent").status_code == 404


def test_two_reviewers_answer_the_questions(server, tmp_path):
    with start_desk(warehouse=tmp_path, allow_private=True) as desk:
        run_id = wait_for_audit(desk, upload_sheet(desk, server.sheet, checklists=[]))
        path = f"/api/audits/{run_id}/rows/{{}}/answers"
        assert desk.post(path.format(1), json={"answers": {"balanced": True, "clarity": 9}}).status_code == 400
        for reviewer, row, answers in (
            ("Ada", 1, (True, 5)),
            ("Ada", 2, (False, 1)),
            ("Ben", 1, (True, 4)),
            ("Ben", 2, (False, 2)),
        ):
            desk.cookies["honspark_reviewer"] = reviewer
            assert desk.post(
                path.format(row), json={"answers": dict(zip(("balanced", "clarity"), answers, strict=True))}
            ).is_success
    table = honspark.read_audit(run_id, warehouse=tmp_path).table
    assert table.select(["clarity", "clarity_rating", "quality_total", "quality_rating_total"]).to_pydict() == {
        "clarity": ["met", "not_met"],
        "clarity_rating": [4, 2],
        "quality_total": [2, 0],
        "quality_rating_total": [4, 2],
    }
    balanced, clarity = run_honspark("agreement", "--reviews", "--warehouse", tmp_path, "--format", "json").json()
    assert (balanced["cohen_kappa"], clarity["kappa_linear"]) == (1, 0.5)


@pytest.mark.browser
@pytest.mark.slow
def test_upload_compare_and_answer_in_a_browser(server, tmp_path):
    (tmp_path / "sheet.csv").write_text(server.sheet)
    (tmp_path / "own.toml").write_text(QUESTIONS)
    with (
        start_desk(warehouse=tmp_path / "w", allow_private=True) as desk,
        launch_chromium() as browser,
        open_tab(browser) as tab,
    ):
        tab.goto(f"{desk.url}/audits")
        tab.set_input_files("[name=sheet]", tmp_path / "sheet.csv")
        tab.set_input_files("[name=own]", tmp_path / "own.toml")
        tab.get_by_role("button", name="Start the audit").click()
        tab.select_option("[name=by]", "group")
        tab.get_by_role("button", name="Compare").click()
        tab.get_by_role("columnheader", name=f"{TITLE} (n=1)").wait_for()
        tab.get_by_role("link", name="Answer the questions").last.click()
        tab.get_by_label("4").check()
        tab.get_by_role("button", name="Save").click()
        tab.get_by_role("rowheader", name="clarity_rating").wait_for()
        assert tab.dialogs == []
