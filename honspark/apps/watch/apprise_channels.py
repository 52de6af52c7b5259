"""Delivery through Apprise, to Slack, Teams, Discord, mail and its other services, within each one's size limit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.conversion import text_to_markdown
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack
from apprise.plugins.workflows import NotifyWorkflows
from apprise.utils.parse import parse_urls

from honspark.apps.watch.alerts import Alert
from honspark.apps.watch.channels import DeliveryError, compute_fingerprint
from honspark.apps.watch.digest import format_compact_alert, format_headline
from honspark.apps.watch.mail import trust_authority
from honspark.apps.watch.text_diff import build_text_excerpt
from honspark.errors import UsageError
from honspark.settings import Settings

_MAX_SLACK_LENGTH = 3000  # Apprise allows more, but Slack truncates a longer text block
_MAX_TITLE_LENGTH = 150
_QUOTE_LENGTHS = (600, 300, 120, 40)  # tried in this order until an alert fits a message
_PARAGRAPH_BREAK = "\n\n"
_URL_LINE = re.compile(r"https?://[^\s<>]+")


def create_apprise_channels(settings: Settings) -> list[AppriseChannel]:
    """Create a channel for each URL of the setting `notify`. No error message contains a URL, which is a secret."""
    channels = {}
    for number, url in enumerate(parse_urls(settings.notify), 1):
        service = load_service(url, settings)
        if service is None:
            raise UsageError(
                f"URL {number} of `notify` names no service that Apprise knows. Give the URL as Slack, Teams or "
                "Discord shows it, or one like mailtos://user:password@mail.example. For JSON, use `webhook`."
            )
        # Neither part alone is distinct: `url_id` omits the recipients, and the other masks the tokens.
        name = f"notify:{compute_fingerprint(f'{service.url_id()} {service.url(privacy=True).partition("?")[0]}')}"
        channels[name] = AppriseChannel(name, service, settings.ca_file)
    return list(channels.values())


def load_service(url: str, settings: Settings) -> NotifyBase | None:
    """Return the Apprise plugin for `url`, set to treat crawled text as text, or None if there is none."""
    asset = AppriseAsset(app_id="honspark", app_desc="honspark", image_url_mask="", image_url_logo="")
    service = Apprise.instantiate(url, asset=asset)
    if service is not None:
        service.socket_connect_timeout = service.socket_read_timeout = settings.timeout
        if isinstance(service, NotifyDiscord):
            service.parse = False  # or a quoted @everyone would notify the whole server
    return service


@dataclass(frozen=True)
class AppriseChannel:
    name: str
    service: NotifyBase
    ca_file: str | None = None

    @property
    def is_teams(self) -> bool:
        return isinstance(self.service, NotifyWorkflows)

    def split_batches(self, alerts: Sequence[Alert]) -> Iterator[Sequence[Alert]]:
        """Yield the longest runs of `alerts` that fit one message, so that a failure repeats no earlier message."""
        start = length = 0
        for index, alert in enumerate(alerts):
            alert_length = self._measure_text(self._format_alert(alert) + _PARAGRAPH_BREAK)
            if index > start and length + alert_length > self._max_body_length:
                yield alerts[start:index]
                start, length = index, 0
            length += alert_length
        yield alerts[start:]

    def send(self, alerts: Sequence[Alert]) -> None:
        title, body = self._format_message(alerts)
        if isinstance(self.service, NotifyDiscord):  # it renders Markdown even in a plain message
            body = self._escape_text(body)
        with trust_authority(self.ca_file):
            if not Apprise(self.service).notify(body, title, NotifyType.WARNING, body_format=NotifyFormat.TEXT):
                raise DeliveryError(f"{self.service.service_name} did not accept the message. Check its URL.")

    def build_card(self, alerts: Sequence[Alert]) -> dict[str, object]:
        """Return the JSON fields that a Teams workflow needs to show `alerts`."""
        assert isinstance(self.service, NotifyWorkflows)
        title, body = self._format_message(alerts)
        return self.service.gen_payload(text_to_markdown(body), title)

    @property
    def _max_message_length(self) -> int:
        return _MAX_SLACK_LENGTH if isinstance(self.service, NotifySlack) else self.service.body_maxlen or 10**6

    @property
    def _max_title_length(self) -> int:
        return min(_MAX_TITLE_LENGTH, self._max_message_length // 4)

    @property
    def _max_body_length(self) -> int:
        """The length that remains for the body, since some services count the title towards their limit."""
        return self._max_message_length - self._max_title_length - len(_PARAGRAPH_BREAK)

    def _format_message(self, alerts: Sequence[Alert]) -> tuple[str, str]:
        title = build_text_excerpt([f"honspark: {format_headline(alerts)}"], self._max_title_length)
        return title, _PARAGRAPH_BREAK.join(map(self._format_alert, alerts))

    def _format_alert(self, alert: Alert) -> str:
        separator = _PARAGRAPH_BREAK if self.is_teams else "\n"  # a card shows a single line break as a space
        for quote_length in _QUOTE_LENGTHS:
            text = format_compact_alert(alert, quote_length, separator)
            if self._measure_text(text) <= self._max_body_length:
                return text
        while self._measure_text(text) > self._max_body_length:  # a very long URL, or a service for short messages
            text = f"{text[: len(text) * 3 // 4]}…"
        return text

    def _measure_text(self, text: str) -> int:
        """Return the length of `text` once it is escaped, in UTF-16 code units."""
        return len(self._escape_text(text).encode("utf-16-le", errors="replace")) // 2

    def _escape_text(self, text: str) -> str:
        if isinstance(self.service, NotifySlack):
            return self.service.dialect_convert(text, NotifyFormat.TEXT)
        if isinstance(self.service, NotifyDiscord):
            # Discord would make a backslash part of the link. The angle brackets also suppress the page's preview.
            lines = text.split("\n")
            return "\n".join(f"<{line}>" if _URL_LINE.fullmatch(line) else text_to_markdown(line) for line in lines)
        return text_to_markdown(text)
