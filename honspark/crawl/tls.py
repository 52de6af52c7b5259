"""TLS contexts that accept what browsers accept. Certificates and host names are always verified."""

import ssl
from collections.abc import Iterable
from typing import Any

from honspark.errors import UsageError

# Python's default offers only forward-secret suites with SHA-2. Browsers also offer RSA key exchange and CBC-SHA1.
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:kRSA+AESGCM:kRSA+AES:!AESCCM:!PSK:!aNULL:@SECLEVEL=2"
_UNKNOWN_ISSUER_CODES = (2, 20, 21)  # OpenSSL's X509_V_ERR_UNABLE_TO_…


class UnknownIssuerError(ssl.SSLCertVerificationError):
    """The issuer of the last certificate in `chain`, which is in DER, is neither sent nor trusted."""

    chain: list[bytes]


class _ChainCheckingSSLObject(ssl.SSLObject):
    def do_handshake(self) -> None:
        try:
            super().do_handshake()
        except ssl.SSLCertVerificationError as error:
            if error.verify_code not in _UNKNOWN_ISSUER_CODES:
                raise
            unknown_issuer = UnknownIssuerError(*error.args)
            unknown_issuer.verify_message, unknown_issuer.chain = error.verify_message, self.get_unverified_chain()
            raise unknown_issuer from error
        # OpenSSL has one store for roots and intermediates, and would trust a self-signed download as a root.
        downloaded = getattr(self.context, "downloaded_certificates", None)
        if downloaded and self.get_verified_chain()[-1] in downloaded:
            untrusted_root = ssl.SSLCertVerificationError()
            untrusted_root.verify_message = "its root certificate is not trusted"
            raise untrusted_root


def create_tls_context(ca_file: str | None, intermediates: Iterable[bytes] = ()) -> ssl.SSLContext:
    """Trust the system's authorities and `ca_file`. `intermediates`, in DER, may complete a chain but not end one."""
    context: Any = ssl.create_default_context()
    context.sslobject_class = _ChainCheckingSSLObject
    context.set_ciphers(_CIPHERS)
    context.set_alpn_protocols(["http/1.1"])
    context.options |= ssl.OP_LEGACY_SERVER_CONNECT
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # which requires an Authority Key Identifier, unlike browsers
    if ca_file:
        try:
            context.load_verify_locations(ca_file)
        except OSError as error:
            raise UsageError(f"Cannot read certificates from {ca_file}. Set ca_file to a PEM file.") from error
    context.downloaded_certificates = frozenset(intermediates)
    for certificate in context.downloaded_certificates:
        context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(cadata=certificate)
    return context
