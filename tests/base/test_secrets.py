import pytest

from okfkit.base.errors import OkfError
from okfkit.base.secrets import find_secrets, mask_secrets
from okfkit.base.settings.schema import Settings

TAIL = "a1B2" * 6
PREFIXES = ["sk-or-v1-", "sk-ant-", "sk-proj-", "sk-", "ghp_", "github_pat_", "glpat-", "xoxb-", "AIza"]
PEM = "-----BEGIN RSA PRIVATE" + f" KEY-----\n{TAIL}\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    "secret", [*(prefix + TAIL for prefix in PREFIXES), "AKIA" + "A1" * 8, f"eyJ{TAIL}.{TAIL}", PEM]
)
def test_a_secret_is_found_and_masked_whole(secret):
    (found,) = find_secrets(f"one\n密钥{secret} two", Settings({}))
    assert found.line == 2
    assert mask_secrets(f"密钥{secret} two", Settings({})) == f"密钥[masked {found.kind}] two"


@pytest.mark.parametrize(
    "text", ["risk-assessment-for-the-second-quarter", "sk-learn-model-selection-notes", "sk-short"]
)
def test_ordinary_words_are_not_secrets(text):
    assert find_secrets(text, Settings({})) == []


def test_the_users_own_list(tmp_path):
    settings = Settings({"secrets_file": str(file := tmp_path / "secrets")})
    with pytest.raises(OkfError, match="missing"):
        find_secrets("text", settings)
    file.write_bytes(b"# a comment\r\nshort\r\nhunter2.hunter2\r\n")
    assert mask_secrets("short hunter2.hunter2", settings) == "short [masked entry of your secrets file]"


def test_a_word_that_ends_a_list_is_no_password():
    assert not find_secrets("triggers: [plugin, password protect]\n", Settings({}))
    assert all(find_secrets(text, Settings({})) for text in ("[password hunter2x]", "[password: sunshine]"))
