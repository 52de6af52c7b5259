"""Split sites for training and testing. A site's pages share templates and wording, so it is never on both sides."""

import hashlib
from collections.abc import Iterable

FOLD_COUNT = 5


def is_held_out(site: str) -> bool:
    """Select one site in four, by a hash that does not depend on the other sites."""
    return hash_name(site) % 4 == 0


def get_site_fold(site: str) -> int:
    """Return a fold that does not depend on the other sites, so the folds have unequal sizes."""
    return hash_name(site) // 4 % FOLD_COUNT


def assign_folds(sites: Iterable[str], folds: int = FOLD_COUNT) -> dict[str, int]:
    """Return the fold of each of `sites`. The folds have equal sizes, whatever the order of `sites`."""
    return {site: rank % folds for rank, site in enumerate(sorted(set(sites), key=hash_name))}


def hash_name(name: str) -> int:
    return int(hashlib.sha256(name.encode()).hexdigest(), 16)
