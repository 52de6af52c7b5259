"""Keeps each site's checklists in force in the runs that do not name them."""

import logging
from collections.abc import Iterable
from dataclasses import replace

from honspark.checklists import HONCODE, map_items
from honspark.checklists.files import split_checklist_names
from honspark.checklists.records import restore_checklists
from honspark.pipeline.score.model import DetectorModel
from honspark.settings import Settings
from honspark.warehouse import Warehouse
from honspark.warehouse.commits import list_run_ids

logger = logging.getLogger(__name__)

# For each checklist in the current state of a site: those sites, and its items in the latest of their runs.
_CURRENT_CHECKLISTS_QUERY = """
WITH usage AS (
    SELECT checklist, list(DISTINCT site) AS sites, arg_max(run_id, started_at) AS run_id, max(started_at) AS used_at
    FROM site_scores JOIN runs USING (run_id) SEMI JOIN current_observations USING (site, run_id)
    WHERE checklist <> $built_in AND ($sites IS NULL OR site IN (SELECT unnest(string_split($sites, chr(10)))))
    GROUP BY checklist
)
SELECT sites, items FROM usage
JOIN (SELECT checklist, run_id, list(item) AS items FROM checklist_items AS item GROUP BY ALL) USING (checklist, run_id)
ORDER BY used_at DESC, checklist
"""


def add_site_checklists(
    model: DetectorModel, warehouse: Warehouse, settings: Settings, sites: Iterable[str] | None = None
) -> DetectorModel:
    """Return `model` set to judge each of `sites`, by default all, also on the checklists of its current state.

    If `settings.checklist` names the HONcode, it is the complete list, and `model` is returned unchanged.
    """
    is_complete = HONCODE.name in map(str.casefold, split_checklist_names(settings.checklist or ()))
    if is_complete or not list_run_ids(warehouse.store, "checklist_items"):  # so that the run need not load DuckDB
        return model
    checklists, checklist_sites = list(model.checklists), {}
    parameters = {"built_in": HONCODE.name, "sites": None if sites is None else "\n".join(sites)}
    for row in warehouse.rows(_CURRENT_CHECKLISTS_QUERY, parameters):
        (checklist,) = restore_checklists(row["items"])
        if any(checklist.name == other.name for other in checklists):
            continue
        if shared_names := map_items(checklists).keys() & map_items([checklist]):
            message = "The checklist %s is left out, since a later checklist also has the item %s."
            logger.warning(message, checklist.name, min(shared_names))
            continue
        for item in filter(model.lacks_classifier, checklist.items):
            message = "The item %s of the checklist %s is unknown in this run: name its model with --model."
            logger.warning(message, item.name, checklist.name)
        checklists.append(checklist)
        checklist_sites[checklist.name] = row["sites"]
    return replace(model, checklists=tuple(checklists), checklist_sites=checklist_sites) if checklist_sites else model
