"""The rules by which fd and ripgrep walk a tree when no flag says otherwise."""

from dejafind.query.specs import WalkRules

FD_RULES = WalkRules(
    ignore_names=(b".fdignore", b".ignore"), config_ignore_file=b"fd/ignore", lists_dangling=True
)
RG_RULES = WalkRules(
    ignore_names=(b".rgignore", b".ignore"), git_system_config=True, bad_parent_rule_is_error=True
)


def without_ignore_files(rules: WalkRules) -> WalkRules:
    """The same rules, obeying no ignore file but those that the user named."""
    return rules.replace(ignore_names=(), config_ignore_file=b"", git_ignore=False)
