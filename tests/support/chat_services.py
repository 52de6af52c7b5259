"""Mocks of the incoming webhooks of Slack, Teams and Discord, which enforce the limits that each service documents."""

import json

from tests.support.servers import Handler, Reply, Server, run_server


def receive_discord_message(payload):
    """Discord needs `content` or `embeds`, and refuses more than 2,000 characters."""
    content = payload.get("content", "")
    if not (content or payload.get("embeds")) or len(content) > 2000:
        return Reply('{"code": 50035}', status=400), None
    return Reply(status=204), content


def receive_slack_message(payload):
    """Slack needs some text, and shows at most 3,000 characters of a block."""
    text = payload.get("text") or "".join(attachment["text"] for attachment in payload.get("attachments", ()))
    return (Reply("ok"), text[:3000]) if text else (Reply("no_text", status=400), None)


def receive_teams_message(payload):
    """A Teams workflow answers 202 to any JSON, and then posts only Adaptive Cards of at most 28 KB."""
    attachments = [each for each in payload.get("attachments", ()) if len(json.dumps(each)) <= 28 * 1024]
    cards = [
        each["content"] for each in attachments if each["contentType"] == "application/vnd.microsoft.card.adaptive"
    ]
    return Reply(status=202), "\n".join(block.get("text", "") for card in cards for block in card["body"]) or None


class _ChatHandler(Handler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.failures and (failure := self.server.failures.pop(0)):
            return self.send(failure)
        self.server.payloads.append(json.loads(body))
        reply, shown_text = self.server.receive(json.loads(body))
        self.server.messages += [shown_text] if shown_text else []
        return self.send(reply)


def start_chat_service(receive, tls=None):
    """`messages` has the text that a reader would see. `failures` has a reply, or None, for each next request."""
    server = Server({}, tls=tls, handler=_ChatHandler)
    server.receive, server.payloads, server.messages, server.failures = receive, [], [], []
    return run_server(server)
