"""The rules of a robots.txt file, according to RFC 9309."""

import re

from protego import Protego

from honspark.pipeline.extract.decoding import normalize_encoding

MAX_ROBOTS_BYTES = 512 * 1024
_BYTE_ORDER_MARK = re.compile(rb"\A\xef\xbb?")  # one that an editor has truncated
_AGENT_LINE = re.compile(r"(?<![^\r\n])[ \t]*+user[- ]?agent[ \t]*+:?[ \t]*+([a-z_-]+)[^\r\n]*", re.IGNORECASE)


class RobotRules:
    def __init__(self, content: bytes, user_agent: str) -> None:
        name = re.split(r"[^\w-]", user_agent.lower().rpartition("compatible;")[2].strip())[0]
        text = _BYTE_ORDER_MARK.sub(b"", normalize_encoding(content)[0]).decode("utf-8", "replace")
        # The RFC compares whole product tokens. Protego would take a group for "hon", or for any word of our
        # header, as ours, and would miss one for "honspark/1.0". So each agent is rewritten as ours or other.
        text = _AGENT_LINE.sub(lambda line: f"User-agent: {'ours' if line[1].lower() == name else 'other'}", text)
        self._rules = Protego.parse(text)
        self.crawl_delay = self._rules.crawl_delay("ours") or 0.0
        self.sitemaps = list(self._rules.sitemaps)

    def can_fetch(self, url: str) -> bool:
        return self._rules.can_fetch(url, "ours")
