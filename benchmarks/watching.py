"""How many real losses `honspark watch` catches, and how many false ones it raises, on replayed sites.

    python -m benchmarks.watching DATA --seed N

Round 1 is the baseline, and in round 2 nothing changes. Then each site gets, in a random order, a removal of each
criterion that it meets and as many harmless changes. Such an episode lasts two rounds, or three if a change is still
suspected, and is followed by a round in which the site is whole. Every second episode has a budget of three pages. In a
last, harmless episode another model takes over, whose thresholds are higher.
"""

import argparse
import random
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks.accuracy import CORPUS
from benchmarks.site_changes import (
    HARMLESS_CHANGES,
    REMOVAL_CHANGES,
    SimulatedSite,
    normalize_url,
    remove_dead_links,
    remove_style_links,
)
from benchmarks.site_labels import SITE_DIRECTORIES, EvidenceLabels
from honspark import Warehouse, watch_registry
from honspark.checklists import CRITERION_NAMES
from honspark.ml.datasets.folds import is_held_out
from honspark.ml.datasets.training_dataset import load_training_dataset
from honspark.ml.training.fitting import fit_model
from honspark.pipeline.score.lexicon import load_lexicon
from honspark.pipeline.score.model import load_model, save_model
from honspark.sites import parse_seed
from tests.support.replay import ReplayPages, load_pages, start_replay_proxy
from tests.support.servers import Reply

EPISODE = 3  # rounds
# It always answers, or a round in which every site fails would be discarded as an outage. It is not counted.
CONTROL_URL = "https://control.example/"


@dataclass
class Episode:
    site: str
    name: str
    criterion: str
    is_removal: bool
    state: SimulatedSite
    is_certain: bool = True  # that a removal has left no evidence
    caught_in: int | None = None
    other_alerts: set[str] = field(default_factory=set)  # the kinds raised for the criterion, other than `lost`
    ending: tuple = ()  # the site's condition, and the verdict with its score and its quote or reason


class Simulation:
    def __init__(self, data, archives, proxy, directory, model):
        self.proxy, self.directory, self.warehouse = proxy, directory, Warehouse(directory / "warehouse")
        self.model = model
        copies = [remove_style_links(remove_dead_links(load_pages([path]))) for path in archives]
        self.whole = {parse_seed(next(iter(pages))).site: SimulatedSite(pages, {}) for pages in copies}
        self.labels = EvidenceLabels(data)
        self.rounds = []

    def run_round(self, sites, **settings):
        """Serve `sites`, a `SimulatedSite` by name, and return the alerts of a round over them."""
        (self.directory / "registry.txt").write_text("\n".join([CONTROL_URL, *(site.home for site in sites.values())]))
        self.proxy.pages = ReplayPages({url: body for site in sites.values() for url, body in site.pages.items()})
        self.proxy.pages[CONTROL_URL] = b"<title>Control</title><p>An inhaler opens the airways in asthma.</p>"
        answers = {
            name: {normalize_url(url): reply for url, reply in site.answers.items()} for name, site in sites.items()
        }
        requests = Counter()

        def intercept(request):
            site = sites.get(request.host)
            requests[request.host] += 1
            if site and site.allowance and requests[request.host] > site.allowance:
                return Reply(status=429)
            return site and (
                site.answers.get("*") or answers[request.host].get(normalize_url(request.host + request.path))
            )

        self.proxy.intercept = intercept
        self.proxy.requests.clear()
        outcome = watch_registry(
            self.directory / "registry.txt",
            everything=True,
            warehouse=self.warehouse.location,
            proxy=self.proxy.url,
            ca_file=self.proxy.ca_file,
            **{"delay": 0, "retries": 0, "max_wait": 0, "render": False, "engine": "inline", "model": self.model}
            | settings,
        )
        self.rounds.append(outcome)
        return outcome.alerts

    def learn_baseline(self):
        """Keeps the pages that a crawl reaches, and the labels on them."""
        reached = {normalize_url(row["url"]) for row in self.warehouse.rows("SELECT url FROM current_pages")}
        for name, site in self.whole.items():
            site.pages = {
                url: body for url, body in site.pages.items() if normalize_url(url) in reached or url == site.home
            }
            self.labels.attach(name, site)
        self.proofs = defaultdict(dict)
        for row in self.warehouse.rows("FROM current_verdicts WHERE verdict = 'met' ORDER BY criterion"):
            if row["site"] in self.whole and row["criterion"] in self.whole[row["site"]].evidence:
                self.proofs[row["site"]][row["criterion"]] = row["evidence_url"], row["evidence_text"]

    def plan_episodes(self, name, rng):
        """List a removal and a harmless change for each criterion that the site proves, as (criterion, is_removal)."""
        plan = [(criterion, is_removal) for criterion in self.proofs[name] for is_removal in (True, False)]
        return rng.sample(plan, len(plan))

    def draw_episode(self, name, criterion, is_removal, rng):
        whole, proofs = self.whole[name], self.proofs[name]
        state = replace(whole, pages=dict(whole.pages), answers={})
        if is_removal:
            # With its pages a site's claims would go too, and then no evidence for them is owed.
            removal = "passages cut" if criterion == "justifiability" else rng.choice(list(REMOVAL_CHANGES))
            REMOVAL_CHANGES[removal](state, criterion)
            is_certain = self.labels.are_complete(name, criterion) and not state.shows_evidence(criterion)
            return Episode(name, removal, criterion, True, state, is_certain)
        change, (url, text) = rng.choice(list(HARMLESS_CHANGES)), proofs[criterion]
        url = next((own for own in whole.pages if normalize_url(own) == normalize_url(url)), whole.home)
        state.translations = {url: self.find_translation(name, criterion, rng)}
        HARMLESS_CHANGES[change](state, url, text)
        return Episode(name, change, criterion, False, state)

    def find_translation(self, name, criterion, rng):
        """Stand in for a translation with a page that is labelled for `criterion`, from a site in another language."""
        pages = [
            site.pages[url]
            for other, site in self.whole.items()
            for url, _ in site.evidence.get(criterion, ())
            if self.labels.languages[other] != self.labels.languages[name]
        ]
        return rng.choice(pages) if pages else None

    def record_endings(self, episodes):
        query = "FROM site_scores JOIN watch_log USING (site, run_id) WHERE run_id = ?"
        for row in self.warehouse.rows(query, [self.rounds[-1].run_id]):
            episode = episodes.get(row["site"])
            if episode and episode.criterion == row["criterion"]:
                episode.ending = row["condition"], row["verdict"], row["score"], row["evidence_text"] or row["reason"]

    def query_suspected_sites(self):
        return {row["site"] for row in self.warehouse.rows("SELECT site FROM watched_sites WHERE recheck IS NOT NULL")}

    def get_bytes_by_site(self, outcome):
        rows = self.warehouse.rows("SELECT site, bytes FROM watch_log WHERE run_id = ?", [outcome.run_id])
        return {row["site"]: row["bytes"] for row in rows if row["site"] in self.whole}


def is_false(alert, episode):
    """A removal may take the evidence for other criteria with it, such as the date on a privacy policy."""
    if episode is None or not episode.is_removal:
        return True
    if (episode.criterion, alert["criterion"]) == ("references", "justifiability"):
        return False  # the labelled claims remain, but a claim without its source is no evidence
    return episode.state.shows_evidence(alert["criterion"])


def build_stricter_model(simulation):
    model, directory = load_model(simulation.model), simulation.directory
    cutoffs = {name: value + (1 - value) * 0.6 * (name in CRITERION_NAMES) for name, value in model.cutoffs.items()}
    save_model(replace(model, cutoffs=cutoffs), directory / "stricter.npz")
    return directory / "stricter.npz"


def run_simulation(simulation, seed):
    """Return the episodes, the false `lost` alerts and the `contradicted` ones, each alert with its episode."""
    episodes, false, contradictions = [], [], []

    def run_round(sites, running, round_number=None, **settings):
        states = {
            site: each.state
            for site, each in running.items()
            if site in sites and not ("one round" in each.name and round_number > 1)
        }
        for alert in simulation.run_round(
            {site: simulation.whole[site] for site in sorted(sites)} | states, **settings
        ):
            episode = running.get(alert["site"])
            if alert["kind"] == "contradicted":
                contradictions.append((alert, episode))
            elif alert["kind"] != "lost":
                if episode and alert["criterion"] == episode.criterion:
                    episode.other_alerts.add(alert["kind"])
            elif is_false(alert, episode):
                false.append((alert, episode))
            elif alert["criterion"] == episode.criterion:
                episode.caught_in = episode.caught_in or round_number

    def run_episodes(steps, **settings):
        running = {site: simulation.draw_episode(site, *step, generators[site]) for site, step in steps.items()}
        episodes.extend(running.values())
        sites = set(running)
        for round_number in range(1, EPISODE + 1):
            run_round(sites, running, round_number, **settings)
            simulation.record_endings(running)
            if round_number > 1 and not (sites := sites & simulation.query_suspected_sites()):
                break

    run_round(simulation.whole, {})
    simulation.learn_baseline()
    run_round(simulation.whole, {})
    generators = {site: random.Random(f"{seed} {site}") for site in sorted(simulation.proofs)}
    plans = {site: simulation.plan_episodes(site, rng) for site, rng in generators.items()}
    for index in range(max(map(len, plans.values()))):
        steps = {site: plan[index] for site, plan in plans.items() if index < len(plan)}
        run_episodes(steps, **({"max_pages": 3} if index % 2 else {}))
        run_round(steps, {})
    run_episodes({site: (plan[0][0], False) for site, plan in plans.items()}, model=build_stricter_model(simulation))
    return episodes, false, contradictions


def print_report(simulation, episodes, false, contradictions):
    removals = [episode for episode in episodes if episode.is_removal]
    caught = [episode for episode in removals if episode.caught_in]
    site_rounds = sum(outcome.checked - 1 for outcome in simulation.rounds[1:])
    harmless = len(episodes) - len(removals)
    print(
        f"{len(simulation.whole)} sites, {len(simulation.rounds)} rounds, model {load_model(simulation.model).version}"
    )
    certain = [episode for episode in removals if episode.is_certain]
    incomplete = [each for each in certain if simulation.labels.has_unlisted_evidence(each.state, each.criterion)]
    for title, some in (
        ("Removals of all labelled evidence", certain),
        ("  that left no other evidence", [episode for episode in certain if episode not in incomplete]),
        ("  that left evidence which the data's labels lack", incomplete),
        ("Removals that may have left evidence", [episode for episode in removals if not episode.is_certain]),
    ):
        missed = [episode for episode in some if not episode.caught_in]
        noticed = sum(bool(episode.other_alerts & {"weakened", "rewritten"}) for episode in missed)
        print(f"{title}: {len(some)}; `lost` {len(some) - len(missed)}, `weakened` or `rewritten` instead {noticed}")
    print("  by round:", dict(sorted(Counter(episode.caught_in for episode in caught).items())))
    tried, matches = (Counter(episode.criterion for episode in some) for some in (removals, caught))
    print(
        "  by criterion:", ", ".join(f"{name} {matches[name]}/{tried[name]}" for name in CRITERION_NAMES if tried[name])
    )
    print(f"False `lost`: {len(false)} in {site_rounds:,} site-rounds, with {harmless} harmless changes")
    after_deletion = sum(bool(episode and (episode.is_removal or "deleted" in episode.name)) for _, episode in false)
    print(f"  where evidence was deleted, and other labelled evidence remained: {after_deletion}")
    needless = Counter(each.name for each in episodes if not each.is_removal and "weakened" in each.other_alerts)
    print(f"Harmless changes that raised `weakened`: {needless.total()} {dict(needless)}")
    first, second = map(simulation.get_bytes_by_site, simulation.rounds[:2])
    shares = sorted(second[site] / first[site] for site in first if first[site])
    print(
        f"Bytes of an unchanged site, as a share of its first crawl: {sum(second.values()) / sum(first.values()):.1%} "
        f"in all, median {shares[len(shares) // 2]:.1%}, largest {shares[-1]:.1%}"
    )
    print("Alerts:", dict(Counter(alert["kind"] for outcome in simulation.rounds for alert in outcome.alerts)))
    for episode in removals:
        if not episode.caught_in:
            about = f"{episode.site} {episode.criterion} ({episode.name}) {sorted(episode.other_alerts)}"
            print(f"{'missed' if episode.is_certain else 'left out'}: {about}: {episode.ending!r:.300}")
    for alert, episode in false:
        change = f"{episode.name}, for {episode.criterion}" if episode else "no change"
        print(f"false: {alert['site']} {alert['criterion']} ({change}): {alert['before_text']!r:.200}")
    for alert, episode in contradictions:
        change = episode.name if episode else "no change"
        print(f"contradicted: {alert['site']} ({change}): {alert['before_text']!r:.200} {alert['after_text']}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--part", default="1/1", help="K/N: every N-th site, from the K-th; the counts add up")
    parser.add_argument("--model", type=Path, help="in place of the default model")
    parser.add_argument(
        "--fit", action="store_true", help="only write to --model a model fitted without held-out sites"
    )
    parser.add_argument("--held-out", action="store_true", help="the held-out sites, instead of the others")
    parser.add_argument("--keep", type=Path, help="a new directory in which to leave the warehouse")
    arguments = parser.parse_args()
    if arguments.fit:
        dataset = load_training_dataset(arguments.data, CORPUS, with_held_out=False)
        save_model(fit_model(dataset, load_lexicon()).model, arguments.model or parser.error("--fit needs --model"))
        return
    part, parts = map(int, arguments.part.split("/"))
    archives = [path for name in SITE_DIRECTORIES for path in sorted(arguments.data.glob(f"{name}/*.warc.gz"))]
    archives = [path for path in archives if is_held_out(path.name.removesuffix(".warc.gz")) == arguments.held_out]
    archives = archives[part - 1 :: parts]
    with tempfile.TemporaryDirectory() as scratch, start_replay_proxy() as proxy:
        directory = arguments.keep or Path(scratch)
        directory.mkdir(exist_ok=not arguments.keep)
        simulation = Simulation(arguments.data, archives, proxy, directory, arguments.model)
        print_report(simulation, *run_simulation(simulation, arguments.seed))


if __name__ == "__main__":
    main()
