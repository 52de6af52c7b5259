"""The state of a site between rounds. It refers to crawls and holds no verdict, so it is valid for any model."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

from honspark.errors import HonsparkError

_VERSION = 1


@dataclass(frozen=True)
class Baseline:
    run_id: str
    url: str
    digest: str  # of the page at `url`


@dataclass(frozen=True)
class PendingChange:
    rounds: int
    since: str


@dataclass
class SiteWatchState:
    last_good: str | None = None  # the id of the latest run without a site-wide condition
    model_version: str | None = None  # in that run
    largest_budget: int = 0
    proofs: dict[str, Baseline] = field(default_factory=dict)  # by criterion: where it was last seen to be met
    policies: dict[str, Baseline] = field(default_factory=dict)  # by criterion: the wording that was last accepted
    suspicions: dict[str, PendingChange] = field(default_factory=dict)  # by the name of the change
    leads: list[str] = field(default_factory=list)  # URLs that are relevant to a pending loss
    weakened: list[str] = field(default_factory=list)  # criteria with that alert, whose old proof is kept
    contradiction_urls: list[str] = field(default_factory=list)  # the pages of a denial and of its advertising
    newest_day: str | None = None
    newest_url: str | None = None
    is_fresh: bool = False
    is_disclaimer_reversed: bool = False  # whether the latest loss of the disclaimer was a reversal

    @classmethod
    def from_json(cls, text: str | None) -> Self:
        if text is None:
            return cls()
        fields = json.loads(text)
        if fields.pop("version") != _VERSION:
            raise HonsparkError("This warehouse was last watched by a newer honspark. Upgrade honspark.")
        for name, record_type in (("proofs", Baseline), ("policies", Baseline), ("suspicions", PendingChange)):
            fields[name] = {key: record_type(**value) for key, value in fields[name].items()}
        return cls(**fields)

    def to_json(self) -> str:
        return json.dumps({"version": _VERSION, **asdict(self)})

    def list_run_ids(self) -> list[str]:
        run_ids = {baseline.run_id for baseline in (*self.proofs.values(), *self.policies.values())}
        return sorted(filter(None, {self.last_good, *run_ids}))

    def list_priority_urls(self) -> list[str]:
        """List the URLs that the next crawl fetches directly after the home page."""
        urls = [baseline.url for baseline in (*self.proofs.values(), *self.policies.values())]
        return list(dict.fromkeys(filter(None, [*urls, self.newest_url, *self.contradiction_urls, *self.leads])))
