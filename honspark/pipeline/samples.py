"""Add a site's earlier samples to the one in a run, so that the run holds all of the site's unexpired evidence.

Only the warehouse's tables are read, never the earlier archives. Views, reports and pruning then need one run per site.
"""

from collections import Counter
from collections.abc import Sequence

import pyarrow.parquet as pq

from honspark.checklists import CRITERION_NAMES
from honspark.core.verdicts import Coverage
from honspark.warehouse import Run

EVIDENCE_DAYS = 365  # schemas/views/current_evidence.sql shows the expiry that follows from it
_STAGE = "samples"
_BATCH_ROWS = 8192
_MERGED_TABLES = ("page_scores", "site_scores", "sites")
_EXPIRED_REASON = "the page that proved it has a newer capture, or has expired"

# A run that merged a site holds every sample of it that was committed before that run started.
_SOURCES = """
    CREATE TEMP TABLE sources AS
    SELECT site, run_id FROM (
        SELECT site, run_id, finished_at,
            max(CASE WHEN m.inherited_pages IS NOT NULL THEN started_at END) OVER (PARTITION BY site) AS merged_at
        FROM sites JOIN runs USING (run_id) LEFT JOIN sample_merges m USING (site, run_id)
        WHERE coverage = 'sampled' AND run_id <> $run
            AND site IN (SELECT site FROM staged_sites WHERE list_contains($coverages, coverage))
    ) WHERE merged_at IS NULL OR finished_at > merged_at
"""

# Gives the rows of a table for the merged sites, with a null `run_id` for those of the new run.
_ALL_SAMPLES = """(
    FROM {0} SEMI JOIN sources USING (site, run_id) UNION ALL BY NAME FROM staged_{0} SEMI JOIN sources USING (site)
)"""

# A capture that shows nothing of the page, such as a bot challenge, does not supersede one that does.
_PAGES = f"""
    CREATE TEMP TABLE merged_page_scores AS
    FROM (
        FROM {_ALL_SAMPLES.format("page_scores")}
        QUALIFY coalesce(fetched_at + INTERVAL {EVIDENCE_DAYS} DAYS >= max(fetched_at) OVER (PARTITION BY site), true)
    )
    QUALIFY run_id IS NOT DISTINCT FROM first_value(run_id) OVER (
        PARTITION BY site, regexp_replace(url, '^https?://(www[.])?', '')
        ORDER BY coalesce(problem IN ('error_page', 'parked'), true) DESC, fetched_at DESC, run_id DESC NULLS FIRST
    )
"""

# A runner-up is never a proof, whatever its score, since only the best passages of a sample are verified.
_PASSAGES = f"""
    CREATE TEMP TABLE merged_passages AS
    WITH scores AS {_ALL_SAMPLES.format("site_scores")},
    passages AS (
        SELECT site, criterion, run_id, evidence_url AS url, evidence_text AS text, score, terms, true AS is_proof
        FROM scores WHERE verdict = 'met'
        UNION ALL
        SELECT site, proof.criterion, run_id, proof.url, proof.text, proof.score, [], true
        FROM (SELECT *, unnest(spare_proofs) AS proof FROM sample_merges SEMI JOIN sources USING (site, run_id))
        UNION ALL
        SELECT site, criterion, run_id, passage.url, passage.text, passage.score, [], false
        FROM (SELECT *, unnest(runners_up) AS passage FROM scores)
    ),
    distinct_passages AS (
        SELECT q.*, p.fetched_at FROM passages q JOIN merged_page_scores p
            ON p.site = q.site AND p.url = q.url AND p.run_id IS NOT DISTINCT FROM q.run_id
        QUALIFY row_number() OVER (
            PARTITION BY q.site, criterion, q.url ORDER BY is_proof DESC, score DESC, text
        ) = 1
    )
    SELECT *, row_number() OVER (
        PARTITION BY site, criterion ORDER BY is_proof DESC, score DESC, fetched_at DESC, url
    ) AS rank
    FROM distinct_passages
"""

_SCORES = """
    CREATE TEMP TABLE merged_site_scores AS
    WITH ranked AS (
        SELECT site, criterion, bool_or(is_proof) AS is_met,
            list(struct_pack(url, text, score, terms) ORDER BY rank) AS passages
        FROM (FROM merged_passages QUALIFY rank = min(rank) OVER (PARTITION BY site, criterion, text))
        GROUP BY site, criterion
    )
    SELECT s.* REPLACE (
        CASE WHEN is_met THEN 'met' WHEN verdict = 'met' THEN 'unknown' ELSE verdict END AS verdict,
        CASE WHEN is_met THEN NULL WHEN verdict = 'met' THEN $expired_reason ELSE reason END AS reason,
        CASE WHEN is_met THEN NULL WHEN verdict = 'met' THEN 'expired' ELSE reason_code END AS reason_code,
        coalesce(passages[1].score, CASE WHEN verdict = 'met' THEN 0 ELSE score END) AS score,
        CASE WHEN is_met THEN passages[1].url END AS evidence_url,
        CASE WHEN is_met THEN passages[1].text END AS evidence_text,
        CASE WHEN is_met THEN passages[1].terms END AS terms,
        [
            {url: passage.url, text: passage.text, score: passage.score}
            FOR passage IN coalesce(passages[CASE WHEN is_met THEN 2 ELSE 1 END:4], [])
        ] AS runners_up
    )
    FROM staged_site_scores s SEMI JOIN sources USING (site) LEFT JOIN ranked USING (site, criterion)
"""

_SITES = f"""
    CREATE TEMP TABLE merged_sites AS
    WITH pages AS (
        SELECT site, run_id, count(*) AS page_count, max(fetched_at) AS fetched_at, max(updated_date) AS updated_date
        FROM merged_page_scores GROUP BY site, run_id
    ),
    totals AS (
        SELECT s.site, sum(page_count) AS pages, max(p.fetched_at) AS fetched_at, max(p.updated_date) AS updated_date,
            count(trust) > 0 AS is_judged,
            arg_max(language, (trust IS NOT NULL, coalesce(page_count, 0), language)) AS language,
            round(weighted_avg(health, page_count), 4) AS health,
            round(weighted_avg(dated_share, page_count), 4) AS dated_share,
            round(weighted_avg(referenced_share, page_count), 4) AS referenced_share
        FROM {_ALL_SAMPLES.format("sites")} s
        LEFT JOIN pages p ON p.site = s.site AND p.run_id IS NOT DISTINCT FROM s.run_id GROUP BY s.site
    ),
    verdicts AS (
        SELECT site, round(100 * count_if(verdict = 'met') / nullif(count_if(verdict <> 'not_applicable'), 0)) AS trust,
            list(criterion) FILTER (verdict = 'unknown') AS unknown
        FROM merged_site_scores WHERE list_contains($criteria, criterion) GROUP BY site
    )
    SELECT s.* REPLACE (
        coalesce(t.pages, 0)::BIGINT AS pages, greatest(t.fetched_at, s.fetched_at) AS fetched_at,
        t.updated_date AS updated_date, t.language AS language, t.health AS health, t.dated_share AS dated_share,
        t.referenced_share AS referenced_share, (CASE WHEN is_judged THEN v.trust END)::BIGINT AS trust,
        [name FOR name IN $criteria IF list_contains(v.unknown, name)] AS unknown
    )
    FROM staged_sites s JOIN verdicts v USING (site) LEFT JOIN totals t USING (site)
"""

_MERGES = """
    WITH inherited AS (SELECT site, count(run_id) AS page_count FROM merged_page_scores GROUP BY site),
    proved AS (FROM site_scores SEMI JOIN sources USING (site, run_id) WHERE verdict = 'met'),
    added AS (
        SELECT site, list(criterion ORDER BY criterion) AS criteria
        FROM merged_site_scores ANTI JOIN proved USING (site, criterion) WHERE verdict = 'met' GROUP BY site
    ),
    spares AS (
        SELECT site, list(struct_pack(criterion, url, text, score) ORDER BY criterion, rank) AS spare_proofs
        FROM merged_passages WHERE is_proof AND rank > 1 GROUP BY site
    )
    SELECT site, coalesce(page_count, 0) AS inherited_pages, coalesce(criteria, []) AS newly_met, spare_proofs
    FROM merged_sites LEFT JOIN inherited USING (site) LEFT JOIN added USING (site) LEFT JOIN spares USING (site)
    ORDER BY site
"""


def merge_earlier_samples(run: Run, coverages: Sequence[Coverage]) -> None:
    """Rewrite the staged rows of each site that has one of `coverages` and an earlier sample.

    Of each page the latest capture stays, unless the site has a capture that is more than `EVIDENCE_DAYS` newer.
    """
    run.replace_stage(_STAGE, [], Counter())
    if not (_has_coverage(run, coverages) and run.warehouse.exists()):
        return
    tables = [*_MERGED_TABLES, *(f"staged_{table}" for table in _MERGED_TABLES), "runs", "sample_merges"]
    with run.connect(tables) as connection:
        parameters = {"run": run.id, "coverages": [coverage.value for coverage in coverages]}
        if connection.execute(_SOURCES, parameters).fetchall() == [(0,)]:
            return
        connection.execute(_PAGES)
        connection.execute(_PASSAGES)
        connection.execute(_SCORES, {"expired_reason": _EXPIRED_REASON})
        connection.execute(_SITES, {"criteria": list(CRITERION_NAMES)})
        parts = run.staging.write_rows("sample_merges", connection.sql(_MERGES).to_arrow_reader(_BATCH_ROWS))
        for table in _MERGED_TABLES:
            statement = f"FROM staged_{table} ANTI JOIN sources USING (site) UNION ALL BY NAME FROM merged_{table}"
            parts += run.staging.write_rows(table, connection.sql(statement).order("site").to_arrow_reader(_BATCH_ROWS))
    for table in _MERGED_TABLES:
        run.clear_table(table)
    run.replace_stage(_STAGE, parts, Counter())


def _has_coverage(run: Run, coverages: Sequence[Coverage]) -> bool:
    """Return whether a staged site has one of `coverages`, without loading DuckDB."""
    for part in run.parts:
        if part.table == "sites":
            with run.staging.store.open(part.file) as file:
                if set(pq.ParquetFile(file).read(["coverage"])["coverage"].unique().to_pylist()) & set(coverages):
                    return True
    return False
