"""Delivery to the mailboxes of the setting `email`, over Apprise's SMTP connection.

Apprise's mail plugin is not used whole, because it gives a retried message a new `Message-ID`.
"""

import logging
import math
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, parseaddr
from itertools import batched
from pathlib import Path
from smtplib import SMTPException, SMTPNotSupportedError
from tempfile import NamedTemporaryFile

from apprise import LogCapture
from apprise.plugins.email.smtp import AppriseSMTPController, SMTPSecureMode

from honspark.apps.watch.alerts import Alert
from honspark.apps.watch.channels import LOOPBACK_HOSTS, DeliveryError, compute_message_id
from honspark.apps.watch.digest import format_headline, format_message
from honspark.settings import Settings, set_variables

_TLS_PORT = 465
_MAX_ALERT_COUNT = 1000  # in one message
_CA_VARIABLE = "SSL_CERT_FILE"


@dataclass(frozen=True)
class EmailChannel:
    settings: Settings
    recipient: str

    @property
    def name(self) -> str:
        return f"mailto:{self.recipient.lower()}"

    def split_batches(self, alerts: Sequence[Alert]) -> Iterator[Sequence[Alert]]:
        return batched(alerts, _MAX_ALERT_COUNT, strict=False)

    def send(self, alerts: Sequence[Alert]) -> None:
        settings, message = self.settings, EmailMessage(SMTP)
        message["Subject"] = f"honspark: {format_headline(alerts)}"
        message["From"], message["To"] = settings.email_from or self.recipient, self.recipient
        message["Date"], message["Auto-Submitted"] = formatdate(usegmt=True), "auto-generated"
        message["Message-ID"] = f"<{compute_message_id(alerts)}@honspark.invalid>"
        message.set_content(format_message(alerts), cte="quoted-printable")
        is_plain = not settings.smtp_tls or settings.smtp_host in LOOPBACK_HOSTS
        mode = SMTPSecureMode.INSECURE if is_plain else SMTPSecureMode.STARTTLS
        try:
            try:
                self._send_message(message, SMTPSecureMode.SSL if settings.smtp_port == _TLS_PORT else mode)
            except SMTPNotSupportedError:
                if not (is_plain and settings.smtp_tls):
                    raise
                # A server on this machine seldom has a valid certificate, but may offer a login only within TLS.
                self._send_message(message, SMTPSecureMode.STARTTLS)
        except (OSError, UnicodeError, OverflowError) as error:
            raise DeliveryError(
                f"The mail server {settings.smtp_host}:{settings.smtp_port} did not take the mail for {self.recipient} "
                f"({' '.join(str(error).rstrip('.').split())}). Check the smtp_ settings."
            ) from error

    def _send_message(self, message: EmailMessage, mode: str) -> None:
        settings = self.settings
        server = AppriseSMTPController(
            settings.smtp_host, settings.smtp_port, mode, settings.smtp_user, settings.smtp_password
        )
        server.socket_connect_timeout = math.ceil(settings.timeout)
        with trust_authority(settings.ca_file), server, LogCapture(level=logging.DEBUG, fmt="%(message)s") as log:
            if not server.sendmail(parseaddr(message["From"])[1], [self.recipient], message.as_string()):
                raise SMTPException(log.getvalue())  # Apprise only logs the server's reply


@contextmanager
def trust_authority(ca_file: str | None) -> Iterator[None]:
    """Add `ca_file` to the authorities of default TLS contexts, since Apprise takes no context for SMTP."""
    if not ca_file:
        yield
        return
    paths = [ssl.get_default_verify_paths().cafile, ca_file]
    with NamedTemporaryFile(buffering=0) as bundle:
        bundle.write(b"\n".join(Path(path).read_bytes() for path in paths if path))
        with set_variables({_CA_VARIABLE: bundle.name}):
            yield
