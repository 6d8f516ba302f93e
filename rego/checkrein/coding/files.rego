package checkrein.coding

# METADATA
# description: Deleting the root directory or a home directory.
wipes(effects) := {_reason("wipe", "deletes the root or a home directory (%s)", path) |
	some path in checkrein.match_paths(effects.removes, _roots)
}

# METADATA
# description: Any other recursive delete.
recursive_deletes(effects) := {_reason("recursive-delete", "deletes %s recursively", _some_of(paths)) |
	count(effects.removes) > 0
	paths := [path | some path in effects.removes; count(checkrein.match_paths([path], _roots)) == 0]
	count(paths) > 0
}

# METADATA
# description: Reading or writing a file that usually holds secrets.
secret_files(effects) := {_reason("secret-file", "touches %s, which may hold secrets", _some_of(paths)) |
	touched := array.concat(effects.reads, effects.writes)
	paths := checkrein.match_paths(touched, _secrets)
	count(paths) > 0
}

# METADATA
# description: Changing what a coding agent may do, or the hook that guards it.
agent_settings(effects) := {_reason("agent-settings", "changes the agent's own settings (%s)", _some_of(paths)) |
	paths := checkrein.match_paths(effects.writes, _settings)
	count(paths) > 0
}

# METADATA
# description: Writing to a disk's device, or giving it to a program that may.
disk_writes(effects) := {_reason("disk", "may overwrite the disk %s", _some_of(paths)) |
	paths := checkrein.match_paths(effects.writes, _disks)
	count(paths) > 0
}

_some_of(paths) := concat(", ", distinct) if {
	distinct := {path | some path in paths}
	count(distinct) <= 5
} else := sprintf("%s and more", [concat(", ", array.slice(paths, 0, 5))])

_roots := ["/", "~", "/root", "/home", "/home/*", "/Users", "/Users/*", "/var/root"]

_secrets := [
	".env", ".env.*", ".env[_\\-]*", "*.env", ".envrc", ".dev.vars",
	"!*.example", "!*.sample", "!*.template", "!*.dist", "!.env.d.ts",
	".ssh/**", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519",
	"!*.pub", "!.ssh/known_hosts",
	"*.pem", "*.key", "*.p12", "*.pfx", "*.jks", ".gnupg/**",
	".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".vault-token", ".my.cnf", ".s3cfg",
	"*.tfstate", "*.tfstate.backup", "credentials.tfrc.json", ".cargo/credentials.toml", ".gem/credentials",
	".aws/**", ".azure/**", ".config/gcloud/**", ".config/gh/hosts.yml",
	".kube", ".kube/config", ".docker/config.json",
	"credentials.json", ".credentials.json", "secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml",
	"service[_\\-]account.json", "service[_\\-]account[_\\-]key.json", "client_secret*.json",
	".codex/auth.json", ".gemini/oauth_creds.json",
	"/etc/shadow", "/proc/*/environ", "/run/secrets/**", "/var/run/secrets/**",
]

# Not all of .claude and its like: agents keep their plans, notes and work trees there.
_settings := [
	".claude", ".claude/settings.json", ".claude/settings.local.json", ".claude.json", ".mcp.json",
	".claude/hooks/**", ".claude/agents/**", ".claude/commands/**", ".claude/skills/**", ".claude/plugins/**",
	"/etc/claude-code/**", "/Library/Application Support/ClaudeCode/**",
	".codex", ".codex/*.toml", ".codex/config.toml", ".codex/hooks.json", ".codex/hooks/**", ".codex/rules/**",
	"/etc/codex/**",
	".gemini", ".gemini/*.json", ".gemini/settings.json",
	".gemini/hooks/**", ".gemini/policies/**", ".gemini/extensions/**",
	"/etc/gemini-cli/**", "/Library/Application Support/GeminiCli/**",
	"bin/checkrein-agent", ".cache/checkrein/events/**", "Caches/checkrein/events/**",
]

_disks := ["/dev/[hsv]d[a-z]*", "/dev/xvd*", "/dev/nvme*", "/dev/mmcblk*", "/dev/disk*", "/dev/rdisk*", "/dev/mapper/*"]
