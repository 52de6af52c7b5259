import honspark
from tests.support.watching import start_watched_site

CHECKLIST = """
name = "own"
version = "1"

[items.sponsors]
description = "who sponsors it"
detectors = ["funding"]

[items.balanced]
question = "Is it balanced?"
"""


def test_an_item_of_a_users_checklist_is_lost(tmp_path):
    (tmp_path / "own.toml").write_text(CHECKLIST)
    with start_watched_site(tmp_path) as site:
        site.settings["checklist"] = tmp_path / "own.toml"
        assert site.run_rounds(1) == []
        site.replace_main(
            "/about.html", "<h1>About us</h1><p>The guide was started by the staff of a chest clinic.</p>"
        )
        alerts = {alert["criterion"]: alert for _ in range(2) for alert in site.run_round().alerts}
    assert alerts["sponsors"]["kind"] == alerts["funding"]["kind"] and "who sponsors it" in alerts["sponsors"]["detail"]
    assert "balanced" not in alerts


def test_rounds_keep_and_watch_the_checklist_of_an_earlier_check(tmp_path):
    (tmp_path / "own.toml").write_text(CHECKLIST)
    with start_watched_site(tmp_path) as site:
        site.settings["verify"] = False
        honspark.check(site.server.url, checklist=tmp_path / "own.toml", report=False, **site.settings)
        assert site.run_rounds(1) == []
        assert len(site.warehouse.rows("FROM current_verdicts WHERE checklist = 'own'")) == 2
        site.replace_main(
            "/about.html", "<h1>About us</h1><p>The guide was started by the staff of a chest clinic.</p>"
        )
        assert {"lost sponsors", "weakened sponsors"} & set(site.run_rounds(2))
