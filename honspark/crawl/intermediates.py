"""Finds the intermediate certificates that a server omits, through the Authority Information Access extension."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from honspark.core.urls import resolve_url

_MAX_DOWNLOAD_COUNT = 4


async def download_intermediates(chain: list[bytes], download: Callable[[str], Awaitable[bytes]]) -> list[bytes]:
    """Return, in DER, the issuers that `chain` names and lacks, without roots. None of them is verified here."""
    sent = [certificate for data in chain for certificate in _parse_certificates(data)]
    downloaded: list[x509.Certificate] = []
    pending, remaining_downloads = list(sent), _MAX_DOWNLOAD_COUNT
    while pending and remaining_downloads:
        certificate = pending.pop(0)
        if all(known.subject != certificate.issuer for known in sent + downloaded) and (
            url := _get_issuer_url(certificate)
        ):
            remaining_downloads -= 1
            issuers = [issuer for issuer in _parse_certificates(await download(url)) if issuer.subject != issuer.issuer]
            downloaded += issuers
            pending += issuers
    return [certificate.public_bytes(Encoding.DER) for certificate in downloaded]


def _parse_certificates(data: bytes) -> list[x509.Certificate]:
    """Parse a certificate in DER or PEM, or a PKCS #7 bundle. Return no certificate for anything else."""
    with suppress(ValueError, x509.InvalidVersion):
        return (
            x509.load_pem_x509_certificates(data) if b"-----BEGIN" in data else [x509.load_der_x509_certificate(data)]
        )
    with suppress(ValueError):
        return pkcs7.load_der_pkcs7_certificates(data)
    return []


def _get_issuer_url(certificate: x509.Certificate) -> str | None:
    with suppress(ValueError, x509.ExtensionNotFound, x509.DuplicateExtension, x509.UnsupportedGeneralNameType):
        for description in certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value:
            location = str(description.access_location.value)
            is_issuer = description.access_method == x509.AuthorityInformationAccessOID.CA_ISSUERS
            if is_issuer and (url := resolve_url(location, location)):
                return url
    return None
