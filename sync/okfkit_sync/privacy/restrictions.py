"""Tells other devices what this one keeps from models, and learns the same from them."""

from okfkit.base.digests import short_hash
from okfkit.base.identity import FOR_CLONES
from okfkit.base.opened_vaults import identify, identity_of, vault_folder
from okfkit.base.settings import published
from okfkit.base.settings.load import load_settings
from okfkit.base.settings.restrictions import overlaid, restrictions_in
from okfkit.base.settings.schema import Settings
from okfkit.vault.hiding import waiting_places
from okfkit.vault.scan import literal_pattern
from okfkit_sync.git.objects import list_tree
from okfkit_sync.git.repository import Repository
from okfkit_sync.privacy.paths import matcher


def _safe_to_publish(repo: Repository, patterns: tuple[str, ...], known: list[str]) -> list[str]:
    """Return the patterns that match a committed file. Any other could give away the name of an excluded one."""
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    paths = [] if set(wanted) <= set(known) else list(map(repo.vault_path, list_tree(repo, repo.head())))
    return [pattern for pattern in wanted if pattern in known or any(map(matcher((pattern,), any_case=True), paths))]


def _still_hidden_patterns(repo: Repository) -> list[str]:
    """Return a pattern for each place that stays hidden after a rename or a dropped rule, if the remote has it."""
    if not (places := waiting_places(repo.vault)) or not (upstream := repo.upstream()):
        return []
    pushed = list(map(repo.vault_path, list_tree(repo, repo.resolve(upstream.tracking_ref))))
    patterns = (f"/{literal_pattern(place.rstrip('/'))}" for place in places)
    return [pattern for pattern in patterns if any(map(matcher((pattern,), any_case=True), pushed))]


def exchange_restrictions(repo: Repository, settings: Settings) -> None:
    """Bring this device's file up to date, and take over the `notes.ignore` patterns that are new in the others."""
    root = repo.vault.root
    if not (identity := identity_of(root)).tagged:
        return
    file = repo.vault.file(FOR_CLONES.format(short_hash(identity.id.encode(), 16)))
    own = restrictions_in(overlaid(settings.layers.get(name, {}) for name in ("user", "vault")))
    patterns = _safe_to_publish(repo, own.get("notes.ignore", ()), published.read_file(file).ignore)
    published.write_file(root, file, own, patterns, _still_hidden_patterns(repo))
    learn_restrictions(repo)


def learn_restrictions(repo: Repository) -> None:
    """Add to the user's settings the `notes.ignore` patterns that other devices have published since the last look."""
    if patterns := published.unseen_patterns(repo.vault.root, vault_folder("state", repo.vault.root)):
        from okfkit.base.settings.arrival import inherit_patterns  # this loads the TOML writer

        identity = identify(repo.vault.root, register=True)
        inherit_patterns(identity, patterns, load_settings(repo.vault.root).notes.ignore)
