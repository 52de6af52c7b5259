"""Servers that browsers reach are reached, and verification stays on."""

import base64
import ssl
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.crawls import build_page, crawl_site, read_page_urls
from tests.support.servers import Reply, build_redirect, serve_routes

ROUTES = {"/": build_page("/about"), "/about": build_page()}


def create_certificate(name, issuer=None, *, issuer_url=None, issuer_name=None):
    """Return a certificate and its key, without key identifiers. It is an authority's unless `name` is localhost."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    parent_name = issuer[0].subject if issuer else x509.Name.from_rfc4514_string(f"CN={issuer_name or name}")
    builder = x509.CertificateBuilder(
        parent_name, subject, key.public_key(), x509.random_serial_number(), now - timedelta(1), now + timedelta(1)
    )
    builder = builder.add_extension(x509.BasicConstraints(name != "localhost", None), critical=True)
    if name == "localhost":
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    if issuer_url:
        location = x509.UniformResourceIdentifier(issuer_url)
        access = x509.AccessDescription(x509.AuthorityInformationAccessOID.CA_ISSUERS, location)
        builder = builder.add_extension(x509.AuthorityInformationAccess([access]), critical=False)
    return builder.sign(issuer[1] if issuer else key, hashes.SHA256()), key


def crawl_with_certificate(tmp_path, leaf, root):
    certificate, key = leaf
    pem = serialization.Encoding.PEM
    key_pem = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "leaf.pem").write_bytes(key_pem + certificate.public_bytes(pem))
    (tmp_path / "root.pem").write_bytes(root[0].public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "leaf.pem")
    with serve_routes(ROUTES, tls=context) as server:
        return crawl_site(f"https://localhost:{server.port}", tmp_path, ca_file=str(tmp_path / "root.pem")), server


def build_certificate_reply(issued):
    return Reply(issued[0].public_bytes(serialization.Encoding.DER), content_type="application/pkix-cert")


def test_a_chain_without_key_identifiers_is_accepted(tmp_path):
    root = create_certificate("root")
    assert crawl_with_certificate(tmp_path, create_certificate("localhost", root), root)[0].pages == 2


def test_missing_intermediates_are_downloaded(tmp_path):
    with serve_routes() as authority:
        url = f"http://localhost:{authority.port}"
        root = create_certificate("root")
        upper = create_certificate("upper", root)
        lower = create_certificate("lower", upper, issuer_url=f"{url}/upper")
        authority.routes |= {"/upper": build_certificate_reply(upper), "/lower": build_certificate_reply(lower)}
        result, _ = crawl_with_certificate(
            tmp_path, create_certificate("localhost", lower, issuer_url=f"{url}/lower"), root
        )
    assert (result.coverage, result.pages) == ("complete", 2)
    assert authority.paths == ["/robots.txt", "/lower", "/upper"]


@pytest.mark.parametrize("issuer_name", ["other", "OTHER", "unknown"], ids=["root", "disguised root", "intermediate"])
def test_a_downloaded_certificate_is_never_trusted_by_itself(tmp_path, issuer_name):
    other = create_certificate("other", issuer_name=issuer_name)
    with serve_routes({"/other": build_certificate_reply(other)}) as authority:
        leaf = create_certificate("localhost", other, issuer_url=f"http://localhost:{authority.port}/other")
        result, server = crawl_with_certificate(tmp_path, leaf, create_certificate("root"))
    assert (result.coverage, server.requests) == ("unreachable", [])
    assert "certificate is not valid" in result.reason
    assert "/other" in authority.paths


def test_the_address_guard_covers_the_download_of_an_intermediate(tmp_path):
    root = create_certificate("root")
    intermediate = create_certificate("intermediate", root)
    with serve_routes({"/": build_certificate_reply(intermediate)}) as authority:
        leaf = create_certificate("localhost", intermediate, issuer_url=authority.url)
        result, _ = crawl_with_certificate(tmp_path, leaf, root)
    assert (result.coverage, authority.requests) == ("unreachable", [])


def create_server_context(tmp_path, name, key_type=trustme.KeyType.ECDSA):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name, key_type=key_type).configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "root.pem")
    return context, str(tmp_path / "root.pem")


@pytest.mark.parametrize("cipher", ["AES128-SHA", "AES256-GCM-SHA384", "ECDHE-RSA-AES256-SHA"])
def test_older_cipher_suites_are_offered(tmp_path, cipher):
    context, ca_file = create_server_context(tmp_path, "127.0.0.1", trustme.KeyType.RSA)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(cipher)
    with serve_routes(ROUTES, tls=context) as server:
        assert crawl_site(server.url, tmp_path, ca_file=ca_file).pages == 2


@pytest.mark.parametrize("template", ["clinic.example:{}", "https://clinic.example:{}/", "redirect"])
def test_a_certificate_for_www_alone(tmp_path, dns, template):
    dns |= {"clinic.example": "127.0.0.1", "www.clinic.example": "127.0.0.1"}
    context, ca_file = create_server_context(tmp_path, "www.clinic.example")
    with serve_routes(ROUTES, tls=context) as server, serve_routes() as plain:
        plain.routes["/"] = build_redirect(f"https://clinic.example:{server.port}/")
        address = f"http://clinic.example:{plain.port}" if template == "redirect" else template.format(server.port)
        result = crawl_site(address, tmp_path, ca_file=ca_file, allow_private=True)
    assert read_page_urls(result) == [f"https://www.clinic.example:{server.port}{path}" for path in ROUTES]


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("login", ["me@lab:p#ss/wö?d", "me%40lab:p%23ss%2Fw%C3%B6%3Fd"])
def test_the_login_goes_to_the_proxy_and_not_through_the_tunnel(web, monkeypatch, scheme, login):
    logins, handler = [], web.RequestHandlerClass
    open_tunnel = handler.do_CONNECT

    def record_tunnel(self):
        logins.append(self.headers["Proxy-Authorization"])
        open_tunnel(self)

    monkeypatch.setattr(handler, "do_CONNECT", record_tunnel)
    web.pages |= {f"clinic.example{path}": page for path, page in ROUTES.items()}
    assert web.crawl(f"{scheme}://clinic.example", proxy=f"http://{login}@{web.site}").pages == 2
    expected = "Basic " + base64.b64encode("me@lab:p#ss/wö?d".encode()).decode()
    request_logins = {request.headers["Proxy-Authorization"] for request in web.requests}
    assert (set(logins), request_logins) == (({expected}, {None}) if scheme == "https" else (set(), {expected}))


def test_a_proxy_that_refuses_the_login_is_named_as_the_cause(web):
    web.intercept = lambda request: Reply(status=407)
    assert "the proxy answered 407 and wants a login" in web.crawl("http://clinic.example").reason
