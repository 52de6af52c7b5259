"""Readers of the vocabulary formats: MeSH, OBO, UMLS and tables. Each adds to a `ConceptCollector`."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import ParseError, iterparse

from honspark.errors import UsageError
from honspark.languages import LANGUAGES
from honspark.storage.tabular import InputColumn, InputRow, read_table
from honspark.vocabulary.concepts import CONCEPT_GROUPS, ConceptCollector
from honspark.vocabulary.words import LANGUAGE_ALIASES, fold_text, parse_language_code

logger = logging.getLogger(__name__)

_MESH_BRANCHES = {
    "anatomy": ("A",),
    "organism": ("B",),
    "symptom": ("C23.888",),
    "disorder": ("C", "F03"),
    "food": ("J02", "G07.203.300"),
    "drug": ("D",),
    "device": ("E07",),
    "procedure": ("E01", "E02", "E03", "E04", "E06", "F04.754"),
    "physiology": ("G03", "G04", "G05", "G07", "G08", "G09", "G10", "G11", "G12", "G13", "G14"),
    "care": ("H02", "M01.526.485", "M01.643", "N02"),
}
_OBO_PREFIXES = {
    "anatomy": ("UBERON", "FMA", "CL"),
    "disorder": ("DOID", "MONDO", "ORDO"),
    "symptom": ("HP", "SYMP"),
    "drug": ("CHEBI", "DRON", "VO"),
    "procedure": ("MAXO",),
    "organism": ("NCBITaxon",),
    "physiology": ("GO",),
    "food": ("FOODON",),
}
_GROUPS_BY_OBO_PREFIX = {prefix: group for group, prefixes in _OBO_PREFIXES.items() for prefix in prefixes}
# Broad, narrow and related synonyms name something else.
_EXACT_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)*)"\s+EXACT')
_TRAILER = re.compile(r"\s(?:! |\{).*")
_ESCAPE = re.compile(r"\\(.)")
_SEMANTIC_TYPES = {
    "anatomy": (17, 18, 21, 22, 23, 24, 25, 26, 29, 30, 31),
    "disorder": (19, 20, 37, 46, 47, 48, 49, 50, 190, 191),
    "symptom": (33, 184),
    "drug": (103, 104, 109, 114, 116, 120, 121, 122, 123, 125, 126, 127, 129, 130, 131, 192, 195, 196, 197, 200),
    "procedure": (58, 59, 60, 61),
    "device": (74, 75, 203),
    "organism": (4, 5, 7, 194, 204),
    "physiology": (28, 39, 40, 41, 42, 43, 44, 45, 201),
    "food": (168,),
    "care": (91, 93, 101),
}
_GROUPS_BY_TYPE = {f"T{number:03}": group for group, numbers in _SEMANTIC_TYPES.items() for number in numbers}
_COLUMN_ALIASES = {
    "id": ("concept", "concept_id", "subject_id", "source_id", "DescriptorUI", "cui", "code"),
    "term": ("name", "label", "TermName", "translation_value", "translation_text"),
    "synonyms": ("synonym",),
    "language": ("lang", "translation_language", "translation_lang"),
    "group": ("semantic_group",),
    "predicate": ("predicate_id",),
    "preferred": ("RecordPreferredTermYN",),
    "permuted": ("IsPermutedTermYN",),
    "tree": ("TreeNumber",),
    "status": ("translation_status",),
} | LANGUAGE_ALIASES
_COLUMNS = [InputColumn(name, aliases, required=False) for name, aliases in _COLUMN_ALIASES.items()]
_LABEL = "rdfs:label"
_NAMING_PREDICATES = ("", _LABEL, "oboInOwl:hasExactSynonym")
_TEMPLATE_LANGUAGE = re.compile(r"^AL .*@(\w\w)")


def _get_tree_number_group(number: str) -> str:
    return next((group for group, branches in _MESH_BRANCHES.items() if number.startswith(branches)), "other")


def read_mesh_xml(path: Path, collector: ConceptCollector) -> None:
    """Read MeSH descriptors in the NLM's XML format."""
    try:
        with path.open("rb") as file:
            elements = iterparse(file, events=("start", "end"))
            _, root = next(elements)
            if root.tag != "DescriptorRecordSet":
                raise UsageError(f"{path} is XML, but not MeSH descriptors. Give a file like the NLM's desc2024.xml.")
            language = parse_language_code(root.get("LanguageCode", "eng"))
            for event, record in elements:
                if event != "end" or record.tag != "DescriptorRecord":
                    continue
                descriptor = record.findtext("DescriptorUI", "")
                collector.add_term(descriptor, language, record.findtext("DescriptorName/String", ""), preferred=True)
                for term in record.iterfind("ConceptList/Concept/TermList/Term"):
                    if term.get("IsPermutedTermYN") != "Y":
                        collector.add_term(descriptor, language, term.findtext("String", ""))
                for number in record.iterfind("TreeNumberList/TreeNumber"):
                    collector.set_group(descriptor, _get_tree_number_group(number.text or ""))
                root.clear()
    except ParseError as error:
        raise UsageError(f"{path} is damaged or cut off ({error}). Download it again.") from error


def _get_id_group(concept_id: str) -> str:
    return _GROUPS_BY_OBO_PREFIX.get(concept_id.partition(":")[0], "other")


def read_obo(path: Path, collector: ConceptCollector) -> None:
    """Read an ontology in the OBO flat format, such as HPO or the Disease Ontology."""
    in_term, concept_id = False, ""
    with path.open(encoding="utf-8-sig") as lines:
        for line in lines:
            if line.startswith("["):
                in_term, concept_id = line.strip() == "[Term]", ""
            elif in_term:
                tag, _, value = line.partition(":")
                value = value.strip()
                if tag == "id":
                    concept_id = _TRAILER.sub("", value)
                    collector.set_group(concept_id, _get_id_group(concept_id))
                elif tag == "name":
                    collector.add_term(concept_id, "en", _ESCAPE.sub(r"\1", _TRAILER.sub("", value)), preferred=True)
                elif tag == "synonym" and (exact := _EXACT_SYNONYM.match(value)):
                    collector.add_term(concept_id, "en", _ESCAPE.sub(r"\1", exact[1]))
                elif tag == "is_obsolete" and value.startswith("true"):
                    collector.mark_obsolete(concept_id)


def read_umls_names(path: Path, collector: ConceptCollector) -> None:
    """Read the names that are not suppressed from the UMLS file MRCONSO.RRF."""
    rows = _iter_rrf_rows(path, "MRCONSO.RRF", column_count=18)
    for cui, language, status, _, string_type, _, is_preferred, *rest in rows:
        name, suppressed = rest[7], rest[9] != "N"
        if not suppressed:
            preferred = (status, string_type, is_preferred) == ("P", "PF", "Y")
            collector.add_term(cui, parse_language_code(language), name, preferred=preferred)


def read_semantic_types(path: Path, collector: ConceptCollector) -> None:
    """Read the groups from the UMLS file MRSTY.RRF."""
    for cui, semantic_type, *_ in _iter_rrf_rows(path, "MRSTY.RRF", column_count=4):
        collector.set_group(cui, _GROUPS_BY_TYPE.get(semantic_type, "other"))


def _iter_rrf_rows(path: Path, file_name: str, column_count: int) -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, start=1):
            cells = line.split("|")
            if len(cells) >= column_count:
                yield cells
            elif line.strip():
                raise UsageError(f"{path}, line {number}: too few columns for {file_name}. Export it again.")


def read_term_table(path: Path, collector: ConceptCollector) -> None:
    """Read a user's table, MeSH's tables of terms and trees, or the translation table of an ontology."""
    table = read_table(path, _COLUMNS)
    if not {"term", "tree", *LANGUAGES} & set(table.header):
        codes = ", ".join(LANGUAGES)
        raise UsageError(f"{path} has no column of terms. Head one `term`, or one per language: {codes}.")
    language, row_counts = "en", Counter[str]()
    for row in table:
        # A ROBOT template gives its language in a second header row.
        if template := _TEMPLATE_LANGUAGE.match(row["term"]):
            language = template[1]
        elif row["tree"]:
            collector.set_group(row["id"], _get_tree_number_group(row["tree"]))
        elif row["predicate"] in _NAMING_PREDICATES and row["permuted"] != "Y" and row["status"] != "NOT_TRANSLATED":
            _add_row(row, language, collector)
            row_counts[row["language"]] += 1
    skipped = [f"{count} in {name!r}" for name, count in row_counts.items() if name and not parse_language_code(name)]
    if skipped:
        logger.warning("%s: skipped the terms of rows in unsupported languages: %s.", path, ", ".join(skipped[:10]))


def _add_row(row: InputRow, table_language: str, collector: ConceptCollector) -> None:
    language = parse_language_code(row["language"]) if row["language"] else table_language
    cells = [(code, row[code]) for code in LANGUAGES] + [(language, row["term"]), (language, row["synonyms"])]
    terms = [(code, term) for code, cell in cells if cell for term in cell.split("|")]
    if not terms:
        return
    concept_id = row["id"] or "-".join(re.findall(r"\w+", fold_text(terms[0][1])))
    preferred = row["predicate"] == _LABEL or row["preferred"] == "Y"
    for position, (code, term) in enumerate(terms):
        collector.add_term(concept_id, code, term, preferred=preferred and position == 0)
    group = row["group"].lower() or _get_id_group(concept_id)
    if group not in CONCEPT_GROUPS:
        raise row.create_error(f"{row['group']!r} is not a group. Use one of {', '.join(CONCEPT_GROUPS)}.")
    collector.set_group(concept_id, group)
