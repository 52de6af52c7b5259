"""Reviewers' accounts. They are one JSON file in the warehouse, with Argon2 hashes of the passwords."""

import json
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from honspark.apps.review.decisions import MAX_REVIEWER_LENGTH, get_name_key, normalize_name
from honspark.errors import HonsparkError, UsageError
from honspark.storage.store import Store

ACCOUNTS_FILE = "accounts/accounts.json"
MIN_PASSWORD_LENGTH = 12
MAX_PASSWORD_LENGTH = 1000
_HASHER = PasswordHasher()


class AccountRole(StrEnum):
    """Each role may also do what those before it may."""

    REVIEWER = "reviewer"
    ADJUDICATOR = "adjudicator"  # settles disagreements
    ADMIN = "admin"  # manages accounts at the desk


@dataclass(frozen=True)
class Account:
    name: str
    role: AccountRole
    password_hash: str


def hash_password(password: str) -> str:
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise UsageError(f"A password needs {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH:,} characters.")
    return _HASHER.hash(_encode_password(password))


def verify_password(password_hash: str, password: str) -> bool:
    try:
        return _HASHER.verify(password_hash, _encode_password(password))
    except VerificationError, InvalidHashError:
        return False


def read_accounts(store: Store) -> dict[str, Account]:
    """Return the accounts in `store`, by `get_name_key` of their names."""
    try:
        rows = json.loads(store.read(ACCOUNTS_FILE))["accounts"]
        accounts = [Account(row["name"], AccountRole(row["role"]), row["password_hash"]) for row in rows]
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError) as error:
        raise HonsparkError(f"{store.get_path(ACCOUNTS_FILE)} is damaged. Restore it from a backup.") from error
    return {get_name_key(account.name): account for account in accounts}


def add_account(store: Store, name: str, password: str, role: AccountRole = AccountRole.REVIEWER) -> Account:
    name = normalize_name(name)
    if not 0 < len(name) <= MAX_REVIEWER_LENGTH or ":" in name or not name.isprintable():
        raise UsageError(f"A name needs 1 to {MAX_REVIEWER_LENGTH} printable characters, and no colon.")
    account = Account(name, role, hash_password(password))
    with _edit_accounts(store) as accounts:
        if (existing := accounts.setdefault(get_name_key(name), account)) is not account:
            raise UsageError(f"{existing.name} already has an account. Give another name, or change that account.")
    return account


def update_account(store: Store, name: str, *, password: str | None = None, role: AccountRole | None = None) -> Account:
    """Change the `password` and the `role` of the account `name`, where they are given."""
    with _edit_accounts(store) as accounts:
        old = _get_account(accounts, name)
        password_hash = old.password_hash if password is None else hash_password(password)
        account = accounts[get_name_key(name)] = Account(old.name, role or old.role, password_hash)
    return account


def remove_account(store: Store, name: str) -> Account:
    """Remove the account `name`. Its decisions stay."""
    with _edit_accounts(store) as accounts:
        account = _get_account(accounts, name)
        del accounts[get_name_key(name)]
    return account


def _get_account(accounts: dict[str, Account], name: str) -> Account:
    if account := accounts.get(get_name_key(name)):
        return account
    raise UsageError(f"There is no account {name!r}. `honspark accounts list` names them.")


def _encode_password(password: str) -> bytes:
    return unicodedata.normalize("NFC", password).encode(errors="replace")


@contextmanager
def _edit_accounts(store: Store) -> Iterator[dict[str, Account]]:
    with store.wait_for_lock("accounts/.lock", "Waiting for another change to the accounts."):
        yield (accounts := read_accounts(store))
        if store.is_local and (mode := (directory := Path(store.get_path("accounts"))).stat().st_mode) & stat.S_IRWXO:
            directory.chmod(mode & ~stat.S_IRWXO)
        content = json.dumps({"accounts": [asdict(account) for account in accounts.values()]}, indent=2)
        store.write(ACCOUNTS_FILE, content.encode(), durable=True)
