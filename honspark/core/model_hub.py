"""Prepares the Hugging Face client for a download."""

_MAX_TIMEOUT_SECONDS = 86_400


def limit_hub_timeouts() -> None:
    """Cap the timeouts that the client reads from the environment, which override its arguments.

    Above 2³¹ milliseconds, a connection that is not established at once raises OverflowError.
    """
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_SECONDS)
