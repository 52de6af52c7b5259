"""The one S3 client, for archives and the warehouse. botocore configures it from the AWS variables and files."""

import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from threading import Lock
from typing import Any

import botocore.session
from botocore import UNSIGNED, exceptions
from botocore.client import BaseClient
from botocore.config import Config
from urllib3 import BaseHTTPResponse

from honspark.errors import HonsparkError
from honspark.storage.sources import RetryPolicy
from honspark.storage.store import MAX_CONCURRENT_REQUESTS
from honspark.storage.transports import (
    CONNECT_TIMEOUT_SECONDS,
    READ_TIMEOUT_SECONDS,
    AccessDeniedError,
    RetryableError,
    call_with_retries,
    create_status_error,
)

type S3Response = dict[str, Any]  # botocore generates its shape at run time

_CREDENTIAL_ERROR_CODES = (
    "AccessDenied",
    "InvalidAccessKeyId",
    "SignatureDoesNotMatch",
    "ExpiredToken",
    "InvalidToken",
    "AllAccessDisabled",
)
_CLIENT_LOCK = Lock()


class PreconditionFailedError(HonsparkError):
    """The condition of a write did not hold, or a concurrent write conflicted with it."""


class UnsupportedRequestError(HonsparkError):
    """The server lacks a feature of S3."""


_CONDITION_ERRORS = {409: PreconditionFailedError, 412: PreconditionFailedError, 501: UnsupportedRequestError}


def send_request[Result](url: str, request: Callable[..., Result]) -> Result:
    """Call `request(client, Bucket=..., Key=...)` once for the s3:// `url`, and translate botocore's errors."""
    bucket, _, key = url[len("s3://") :].partition("/")
    try:
        with _CLIENT_LOCK:
            client = _create_client(tuple(item for item in os.environ.items() if item[0].startswith("AWS_")))
        return request(client, Bucket=bucket, Key=key)
    except exceptions.ClientError as error:
        code, metadata = error.response["Error"].get("Code", ""), error.response["ResponseMetadata"]
        # The response to a HEAD has no body, and so only its status as a code.
        if code in _CREDENTIAL_ERROR_CODES or (code, error.operation_name) == ("403", "HeadObject"):
            raise AccessDeniedError(
                f"S3 answers {code.replace('403', 'AccessDenied')}. {_get_advice(client)}"
            ) from error
        if metadata["HTTPStatusCode"] in _CONDITION_ERRORS:
            raise _CONDITION_ERRORS[metadata["HTTPStatusCode"]](f"S3 answers {code}") from error
        detail = "" if code.isdigit() else code
        raise create_status_error(metadata["HTTPStatusCode"], metadata["HTTPHeaders"], detail) from error
    except exceptions.SSLError as error:
        if "CERTIFICATE_VERIFY_FAILED" not in str(error):  # botocore keeps only the text of the cause
            raise RetryableError("the TLS connection breaks") from error
        raise HonsparkError("the TLS certificate is not trusted. Name its authority in AWS_CA_BUNDLE") from error
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
        raise RetryableError("the S3 endpoint does not answer") from error
    except (exceptions.BotoCoreError, ValueError) as error:
        raise HonsparkError(" ".join(str(error).split())[:200]) from error


def get_s3_range(url: str, byte_range: str) -> BaseHTTPResponse:
    """Send one GetObject with the Range header `byte_range`, and return the response with its body unread."""
    response = send_request(url, lambda client, **target: client.get_object(**target, Range=byte_range))
    return response["Body"]._raw_stream  # the public wrapper drops the bytes that arrived before a connection broke


def iter_listing_pages(prefix: str, retry_policy: RetryPolicy, **parameters: str) -> Iterator[S3Response]:
    """Yield each ListObjectsV2 response for the s3:// `prefix`. `parameters` are passed on, such as Delimiter."""

    def list_objects(client: BaseClient, Bucket: str, Key: str) -> S3Response:
        return client.list_objects_v2(Bucket=Bucket, Prefix=Key, **parameters)

    while True:
        yield (page := call_with_retries(partial(send_request, prefix, list_objects), prefix, retry_policy))
        if not page.get("NextContinuationToken"):
            return
        parameters["ContinuationToken"] = page["NextContinuationToken"]


def _get_advice(client: BaseClient) -> str:
    if client.meta.config.signature_version is UNSIGNED:
        return "No AWS credentials were found. Use an instance role, AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret"
    return "Check the AWS credentials and their permissions"


@cache
def _create_client(_aws_variables: tuple[tuple[str, str], ...]) -> BaseClient:
    session = botocore.session.get_session()
    config = Config(
        signature_version=None if session.get_credentials() else UNSIGNED,
        retries={"total_max_attempts": 1},
        connect_timeout=CONNECT_TIMEOUT_SECONDS,
        read_timeout=READ_TIMEOUT_SECONDS,
        max_pool_connections=MAX_CONCURRENT_REQUESTS,
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    region = os.environ.get("AWS_REGION") or session.get_config_variable("region")  # the order of the AWS CLI
    return session.create_client("s3", region, config=config)
