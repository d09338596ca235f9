"""Short hashes of text."""

import sys

# `hashlib` would load OpenSSL, which is a tenth of the time that a prompt's hook may take. `random` does the same.
try:
    sha256 = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
except ImportError:  # some distributions build Python without it
    from hashlib import sha256


def short_hash(content: bytes, digits: int) -> str:
    """The first hexadecimal `digits` of SHA-256."""
    return str(sha256(content).hexdigest()[:digits])
