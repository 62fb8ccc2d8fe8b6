"""Checking a request's key, AWS signature or Google token, without the libraries that make them."""

import base64
import hashlib
import hmac
import json
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from urllib.parse import parse_qs, parse_qsl, quote

from support.provider.errors import Error, wrong_key

AWS_KEY_ID, AWS_SECRET = "AKIDMOCK0123456789AB", "mock/secret+0123456789abcdefghijklmnopqrs"
GOOGLE_TOKEN = "ya29.mock-token-0123456789"
REGION, PROJECT = "us-east-1", "mock-project"
SIGNED = re.compile(r"AWS4-HMAC-SHA256 Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)")


def denial(request, right_key):
    """The error for a request that may not use the service, or None."""
    service, headers = request.service, request.headers
    authorization = headers.get("Authorization", "")
    bearer = authorization.removeprefix("Bearer ") if authorization.startswith("Bearer ") else ""
    if service == "ollama" or (service == "vertex" and bearer == GOOGLE_TOKEN):
        return None
    if service == "bedrock" and authorization.startswith("AWS4"):
        return _bad_signature(request)
    if request.protocol == "gemini" or (service == "vertex" and "x-goog-api-key" in headers):
        key = headers.get("x-goog-api-key") or parse_qs(request.query).get("key", [""])[0]
        key = key or (bearer if service == "vertex" else "")
    elif service == "azure":
        key = headers.get("api-key") or headers.get("x-api-key") or bearer
    elif request.protocol in ("messages", "models") and not request.named:
        key = headers.get("x-api-key") or headers.get("x-goog-api-key") or bearer
    else:
        key = bearer
    return None if key == right_key else wrong_key(request, key)


def _bad_signature(request):
    """Follows "Create a signed AWS API request" in the IAM user guide."""
    found = SIGNED.fullmatch(request.headers["Authorization"])
    if not found or found[1] != AWS_KEY_ID:
        return Error("The security token included in the request is invalid.", 403)
    _, scope, names, signature = found.groups()
    if scope.split("/")[2] not in (["bedrock"] if request.named else ["bedrock", "bedrock-mantle"]):
        return Error("Credential should be scoped to correct service: 'bedrock'.", 403)
    query = sorted(f"{quote(name, safe='')}={quote(value, safe='')}" for name, value in parse_qsl(request.query, True))
    lines = [
        "GET" if request.protocol == "models" else "POST",
        quote(request.path),
        "&".join(query),
        *(f"{name}:{' '.join(request.headers.get(name, '').split())}" for name in names.split(";")),
        "",
        names,
        hashlib.sha256(request.raw).hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    key = f"AWS4{AWS_SECRET}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{request.headers.get('X-Amz-Date')}\n{scope}\n{digest}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    if key.hex() == signature and "host" in names.split(";"):
        return None
    return Error("The request signature we calculated does not match the signature you provided.", 403)


@cache
def private_key():
    return subprocess.run(["openssl", "genrsa", "2048"], capture_output=True, text=True, check=True).stdout


def service_account(token_url):
    return {
        "type": "service_account",
        "project_id": PROJECT,
        "private_key_id": "1",
        "private_key": private_key(),
        "client_email": f"runner@{PROJECT}.iam.gserviceaccount.com",
        "token_uri": token_url,
    }


def is_valid_grant(form):
    """Whether a token request has a JWT that the service account signed (RFC 7523). RS256 is deterministic."""
    if form.get("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer":
        return False
    signed, _, signature = form["assertion"].rpartition(".")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "key").write_text(private_key())
        command = ["openssl", "dgst", "-sha256", "-sign", f"{folder}/key"]
        expected = subprocess.run(command, input=signed.encode(), capture_output=True, check=True).stdout
    claims = json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))
    return base64.urlsafe_b64decode(signature + "==") == expected and "cloud-platform" in claims.get("scope", "")
