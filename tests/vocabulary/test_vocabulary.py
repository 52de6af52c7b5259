import gzip
import pickle
import random
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from honspark import UsageError
from honspark.languages import LANGUAGES
from honspark.vocabulary import load_vocabulary
from honspark.vocabulary.loading import LEXICON_PATH

SAMPLES = Path(__file__).parents[3] / "shared/data/vocabulary"
MESH = """<?xml version="1.0"?><DescriptorRecordSet LanguageCode="eng"><DescriptorRecord>
<DescriptorUI>D1</DescriptorUI><DescriptorName><String>Moon Fever</String></DescriptorName>
<TreeNumberList><TreeNumber>C01.1</TreeNumber></TreeNumberList><ConceptList><Concept><TermList>
<Term IsPermutedTermYN="N"><String>Lunar Pyrexia</String></Term>
<Term IsPermutedTermYN="Y"><String>Fever, Moon</String></Term>
</TermList></Concept></ConceptList></DescriptorRecord></DescriptorRecordSet>"""
OBO = """[Term]
id: HP:1
name: Blue toe ! a comment
synonym: "Azure toe" EXACT layperson []
synonym: "Odd toe" BROAD []

[Term]
id: HP:2
name: Green toe
is_obsolete: true

[Typedef]
id: part_of
name: part of
"""
BABELON = (
    "translation_language\tsubject_id\tpredicate_id\ttranslation_value\n"
    "fr\tHP:1\trdfs:label\tOrteil bleu\nfr\tHP:1\tIAO:0000115\tUne définition\nfr\tHP:2\trdfs:label\tOrteil vert\n"
)


@pytest.fixture(scope="module")
def lexicon():
    return load_vocabulary()


def load(directory, **files):
    for name, content in files.items():
        (directory / name.replace("_", ".")).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_vocabulary([directory])


def test_the_lexicon_names_each_concept_once_and_each_disorder_and_symptom_in_every_language(lexicon):
    complete = {"anatomy", "care", "device", "disorder", "symptom"}
    assert all(concept.terms.keys() == set(LANGUAGES) for concept in lexicon.concepts if concept.group in complete)
    assert len(lexicon.concepts) == sum(len(file.read_bytes().splitlines()) - 1 for file in LEXICON_PATH.iterdir())
    english = Counter(term for concept in lexicon.concepts for term in concept.terms["en"])
    assert [term for term, count in english.items() if count > 1] == []


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("Heart attacks, and the heart.", "en", {"Heart attacks": "myocardial infarction", "heart": "heart"}),
        ("AIDS aids nobody", "en", {"AIDS": "acquired immunodeficiency syndrome"}),
        ("organic", "en", {}),
        ("😀 L’INFARCTUS du myocarde", "fr", {"INFARCTUS du myocarde": "myocardial infarction"}),
        ("bólu głowy", "pl", {"bólu głowy": "headache"}),
        ("fa parte anche dei polmoni", "it", {"polmoni": "lung"}),
        ("as inflamações", "pt", {"inflamações": "inflammation"}),
        ("ik ben de botten vergeten", "nl", {"botten": "bone"}),
        ("nach Herzinfarkten", "de", {"Herzinfarkten": "myocardial infarction"}),
        ("una hipertension", "es", {"hipertension": "hypertension"}),
    ],
)
def test_annotation_takes_the_longest_name_whatever_its_case_accents_and_number(lexicon, text, language, expected):
    assert {text[start:end]: concept.label() for concept, start, end in lexicon.annotate(text, language)} == expected


def test_counting_agrees_with_annotating_on_any_text(lexicon):
    draw = random.Random(0)
    parts = [*" ,-\n\x00é😀\ud800", "heart", "attack", "blood", "pressure", "high", "HIV", "type", "2", "diabetes"]
    copy = pickle.loads(pickle.dumps(lexicon))
    for _ in range(300):
        text = " ".join(draw.choices(parts, k=12))
        mentions = lexicon.annotate(text)
        assert all(0 <= start < end <= len(text) for _, start, end in mentions)
        assert Counter(mention.concept.group for mention in mentions) == copy.count_groups(text)


def test_mesh_xml_plain_or_compressed(tmp_path):
    (concept,) = load(tmp_path, desc_xml_gz=gzip.compress(MESH.encode())).concepts
    assert (concept.id, concept.group, concept.terms) == ("D1", "disorder", {"en": ["Moon Fever", "Lunar Pyrexia"]})


def test_obo_with_a_translation_table(tmp_path):
    (concept,) = load(tmp_path, hp_obo=OBO, fr_tsv=BABELON).concepts
    assert (concept.group, concept.terms) == ("symptom", {"en": ["Blue toe", "Azure toe"], "fr": ["Orteil bleu"]})


def test_rows_in_an_unsupported_language_are_counted_in_a_warning(tmp_path, caplog):
    (concept,) = load(tmp_path, terms_csv="id,term,language\nG1,gout,en\nG1,gikt,sv\nG1,goutte,Frnch\n").concepts
    assert concept.terms == {"en": ["gout"]}
    assert "1 in 'sv', 1 in 'Frnch'" in caplog.text


def test_umls(tmp_path):
    row = "C1|{}|P|L1|PF|S1|Y|A1||||MSH|MH|D1|{}|0|{}||\n"
    names = row.format("ENG", "Moon fever", "N") + row.format("GER", "Mondfieber", "N") + row.format("ENG", "Old", "O")
    (concept,) = load(tmp_path, MRCONSO_RRF=names, MRSTY_RRF="C1|T047|B2|Disease|AT1||\n").concepts
    assert (concept.group, concept.terms) == ("disorder", {"en": ["Moon fever"], "de": ["Mondfieber"]})


@pytest.mark.parametrize(
    "table",
    [
        "en\tfr\nmoon fever|lunacy\tfièvre lunaire\n",
        "My terms\n\nEnglish;Français\r\nmoon fever | lunacy;fièvre lunaire\r\n;\r\n".encode("utf-16"),
        "ID,Language,Term\n1,en,moon fever\n1,EN-gb,lunacy\n1,French,fièvre lunaire\n",
    ],
)
def test_term_tables_are_read_in_each_file_format(tmp_path, table):
    vocabulary = load(tmp_path, terms_csv=table)
    assert vocabulary.lookup("Fievre lunaire").terms == {"en": ["moon fever", "lunacy"], "fr": ["fièvre lunaire"]}
    assert [term for term, _, _ in vocabulary.complete_prefix("FIE")] == ["fièvre lunaire"]


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({}, "holds no vocabulary"),
        ({"a_xml": "<topics/>"}, "not MeSH"),
        ({"a_xml": MESH[:300]}, "cut off"),
        ({"a_obo_gz": b"plain"}, "Cannot unpack"),
        ({"a_obo": OBO.encode("utf-16")}, "UTF-8"),
        ({"a_tsv": "colour\tsize\nred\t1\n"}, "no column of terms"),
        ({"a_tsv": "term\tgroup\nx\tplanet\n"}, "line 2"),
    ],
)
def test_an_invalid_file_is_explained(tmp_path, files, advice):
    with pytest.raises(UsageError, match=advice):
        load(tmp_path, **files)


@pytest.mark.data
@pytest.mark.skipif(not SAMPLES.exists(), reason="needs the data directory")
def test_real_mesh_and_hpo():
    assert len(load_vocabulary([SAMPLES / "mesh/desc-samples.xml"]).concepts) == 43
    hpo = load_vocabulary([SAMPLES / "hpo/hp.obo.xz", SAMPLES / "hpo/hp-de.babelon.tsv.xz"])
    assert hpo.lookup("HP:0001250") is hpo.lookup("seizures")
    assert sum("de" in concept.terms for concept in hpo.concepts) > 1000


def test_a_translation_table_is_joined_to_the_lexicon_on_the_english_name(tmp_path):
    (tmp_path / "lexicon.tsv").write_text("en\tfr\ngout\tmaladie des rois\n")
    vocabulary = load_vocabulary([LEXICON_PATH, tmp_path / "lexicon.tsv"])
    assert vocabulary.lookup("maladie des rois") is vocabulary.lookup("Gicht")
    assert vocabulary.lookup("maladie des rois").group == "disorder"


def test_mesh_and_umls_load_under_their_published_names(tmp_path):
    mesh = (
        b"<DescriptorRecordSet><DescriptorRecord><DescriptorUI>D1</DescriptorUI>"
        b"<DescriptorName><String>Moon Fever</String></DescriptorName></DescriptorRecord></DescriptorRecordSet>"
    )
    (tmp_path / "desc2026.gz").write_bytes(gzip.compress(mesh))
    with zipfile.ZipFile(tmp_path / "desc2026.zip", "w") as archive:
        archive.writestr("desc2026.xml", mesh)
    rows = b"".join(b"C%d|ENG|P|L|PF|S|Y|A||||MSH|MH|D|name %d|0|N||\n" % (number, number) for number in range(3))
    (tmp_path / "MRCONSO.RRF.aa.gz").write_bytes(gzip.compress(rows[:60]))  # within the second line
    (tmp_path / "MRCONSO.RRF.ab.gz").write_bytes(gzip.compress(rows[60:]))

    def load_ids(*names):
        return [concept.id for concept in load_vocabulary([tmp_path / name for name in names]).concepts]

    assert load_ids("desc2026.gz") == load_ids("desc2026.zip") == ["D1"]
    assert load_ids("MRCONSO.RRF.aa.gz") == load_ids("MRCONSO.RRF.ab.gz", "MRCONSO.RRF.aa.gz") == ["C0", "C1", "C2"]
    assert load_ids("") == ["C0", "C1", "C2", "D1"]
