package checkrein.coding

# METADATA
# description: Feeding a download to a shell or an interpreter.
downloads(effects) := {{"rule": "run-download", "message": "runs code straight from the network"} |
	effects.runs_download
}

# METADATA
# description: Commands that lose work or history, or reconfigure the agent.
risky_commands(effects) := {reason |
	some command in effects.commands
	command.name in {"git", "rm", "claude", "codex", "gemini"}
	some reason in _risks
	_is(reason.rule, command)
}

# METADATA
# description: What an agent with an incidental shell has no business running, such as rm -rf, mkfs and dd if=.
destructive(effects) := {_reason("destructive-command", "runs %s, which destroys data", label) |
	some command in effects.commands
	label := _destroyer(command)
}

_risks := [
	{"rule": "force-push", "message": "overwrites or deletes a remote branch"},
	{"rule": "hard-reset", "message": "discards uncommitted work with git reset --hard"},
	{"rule": "git-clean", "message": "deletes untracked files with git clean"},
	{"rule": "agent-settings", "message": "changes the agent's own settings"},
	{"rule": "unknown-options", "message": "gives rm, git push or git reset words that are known only at run time"},
]

_is("force-push", command) if {
	command.subcommand == "push"
	not "--dry-run" in command.flags
	_overwrites(command)
}

_is("hard-reset", command) if {
	command.subcommand == "reset"
	"--hard" in command.flags
}

_is("git-clean", command) if {
	command.subcommand == "clean"
	not "--dry-run" in command.flags
}

_is("agent-settings", command) if {
	command.name in {"claude", "codex", "gemini"}
	command.operands[0] in {"config", "mcp", "plugin", "hooks", "extensions", "features"}
	not command.operands[1] in {"list", "get"}
}

_is("unknown-options", command) if {
	command.uncertain
	[command.name, command.subcommand] in {["rm", ""], ["git", "push"], ["git", "reset"]}
}

_overwrites(push) if {
	some flag in push.flags
	flag in {"--force", "--force-with-lease", "--mirror", "--delete", "--prune"}
}

_overwrites(push) if strings.any_prefix_match(push.operands, ["+", ":"])

_destroyer(command) := "rm -rf" if {
	command.name == "rm"
	"--recursive" in command.flags
	"--force" in command.flags
}

_destroyer(command) := "mkfs" if regex.match(`^(mkfs(\..*)?|mke2fs|mkdosfs|mkntfs|newfs.*)$`, command.name)

_destroyer(command) := "dd if=" if {
	command.name == "dd"
	strings.any_prefix_match(command.operands, ["if=", "of="])
}
