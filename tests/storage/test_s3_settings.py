"""Credentials, endpoints, TLS and locks of S3, against servers on loopback."""

import json
import ssl
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import trustme

from honspark import HonsparkError, Warehouse
from honspark.pipeline.read import plan_splits
from honspark.storage import s3_lock
from honspark.storage.store import Store
from tests.support.file_servers import serve_answers, start_s3_server
from tests.support.runs import write_marked

DENIAL = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"


@pytest.fixture
def recorder(monkeypatch):
    """An endpoint that records the Authorization header of each request, and serves one byte."""

    def answer(path, headers):
        server.authorizations.append(headers["Authorization"])
        return (403, {}, DENIAL) if "denied" in path else (206, {"Content-Range": "bytes 0-0/1"}, b"x")

    with serve_answers(answer) as server:
        server.authorizations = []
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.setattr("honspark.storage.transports.sleep", pytest.fail)
        yield server


def read_archive_and_warehouse():
    (split,) = plan_splits(["s3://bucket/a.warc.gz"])
    assert (split.source.error, Store.from_location("s3://bucket").read("a")) == (None, b"x")


def remove_credentials(monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")


def test_an_instance_role_is_used_by_default(recorder, monkeypatch):
    expiration = (datetime.now(UTC) + timedelta(hours=6)).isoformat()
    role = {"AccessKeyId": "ROLEKEY", "SecretAccessKey": "s", "Token": "t", "Expiration": expiration}

    def answer(path, _):
        return 200, {}, json.dumps(role).encode() if path.endswith("/reader") else b"reader"

    with serve_answers(answer) as metadata_mock:
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata_mock.url)  # before the service is enabled
        monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
        remove_credentials(monkeypatch)
        read_archive_and_warehouse()
    assert ["Credential=ROLEKEY/" in header for header in recorder.authorizations] == [True, True]


def test_a_profile_gives_the_endpoint_and_aws_region_overrides_its_region(recorder, monkeypatch, tmp_path):
    (tmp_path / "config").write_text(f"[profile mine]\nregion = us-west-2\nendpoint_url = {recorder.url}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "mine")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert create_current_client().meta.endpoint_url == recorder.url  # checked before any request is sent
    read_archive_and_warehouse()
    monkeypatch.setenv("AWS_REGION", "eu-west-3")
    read_archive_and_warehouse()
    assert [header.split("/")[2] for header in recorder.authorizations] == ["us-west-2"] * 2 + ["eu-west-3"] * 2


def create_current_client():
    from honspark.storage.s3 import send_request

    return send_request("s3://bucket/key", lambda client, **_: client)


def test_aws_ca_bundle_names_the_authority(recorder, monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    recorder.socket = context.wrap_socket(recorder.socket, server_side=True)
    monkeypatch.setenv("AWS_ENDPOINT_URL", recorder.url.replace("http", "https"))
    with pytest.raises(OSError, match="Name its authority in AWS_CA_BUNDLE"):
        Store.from_location("s3://bucket").read("a")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    read_archive_and_warehouse()


def test_access_denied_is_reported_without_a_retry(recorder, monkeypatch):
    remove_credentials(monkeypatch)
    with pytest.raises(HonsparkError, match=r"AccessDenied\. No AWS credentials were found") as failure:
        plan_splits(["s3://denied/warc.paths.gz"])
    assert "later" not in str(failure.value)
    assert "AccessDenied" in plan_splits([f"{recorder.url}/denied.warc.gz"])[0].source.error
    with pytest.raises(OSError, match="AccessDenied"):
        Store.from_location("s3://denied").open("a")
    assert recorder.authorizations == [None] * 3


@pytest.fixture(scope="module")
def s3_server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, start_s3_server(patch) as server:
        server.upload(tmp_path_factory.mktemp("empty"), "locks")
        patch.setenv("AWS_ENDPOINT_URL", server.direct_url)
        yield server


@pytest.fixture
def warehouse(s3_server, tmp_path):
    return Warehouse(f"s3://locks/{tmp_path.name}")


def test_one_run_id_has_one_writer(warehouse):
    with warehouse.begin_run("score", "r"), pytest.raises(HonsparkError, match="being written by another process"):
        write_marked(warehouse, "r", "second")
    write_marked(warehouse, "r", "third")
    assert warehouse.store.list_files("_staging") == []


def test_the_lock_of_an_ended_process_is_taken_over(warehouse):
    with subprocess.Popen([sys.executable, "-c", ""]) as process:
        lease = {"token": "old", "machine": s3_lock._get_machine_id(), "pid": process.pid}
    for machine, expected in [("another machine", False), (lease["machine"], True)]:
        warehouse.store.write("a/.lock", json.dumps(lease | {"machine": machine}).encode())
        with warehouse.store.try_lock("a") as is_acquired:
            assert is_acquired == expected


def test_a_run_whose_lease_expired_and_was_taken_cannot_commit(warehouse, monkeypatch):
    with pytest.raises(HonsparkError, match="took over the lock"), warehouse.begin_run("score", "r") as run:
        monkeypatch.setattr(s3_lock, "LEASE_SECONDS", -5)
        monkeypatch.setattr("honspark.storage.s3_store._leases", {})  # as in another process
        with warehouse.store.try_lock(run.staging.directory) as is_acquired:
            monkeypatch.undo()
            assert is_acquired
            run.commit()
    assert not warehouse.exists()


def test_the_same_command_resumes_a_stopped_run_but_not_a_running_one(warehouse):
    with warehouse.begin_run("score", resume_key="abcdef0123") as first:
        first.staging.save_checkpoint("step", 1)
        with warehouse.begin_run("score", resume_key="abcdef0123") as second:
            assert second.staging.load_checkpoint("step") is None
    with warehouse.begin_run("score", resume_key="abcdef0123") as third:
        assert third.staging.load_checkpoint("step") == 1
