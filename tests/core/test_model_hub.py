import huggingface_hub
import pytest
from huggingface_hub import constants

from honspark.apps.search.embedder import locate_embedder
from honspark.errors import HonsparkError
from honspark.pipeline.verify.pretrained import locate_pretrained


@pytest.mark.parametrize("locate_model", [locate_pretrained, lambda: locate_embedder("owner/model")])
def test_a_download_caps_the_timeout_and_fails_with_a_message(monkeypatch, locate_model):
    def fail_download(*_, **__):
        raise RuntimeError(f"no answer in {constants.HF_HUB_ETAG_TIMEOUT} s")

    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    for name in ("hf_hub_download", "snapshot_download"):
        monkeypatch.setattr(huggingface_hub, name, fail_download)
    with pytest.raises(HonsparkError, match="no answer in 86400 s"):
        locate_model()
