# METADATA
# description: |
#   Rules for agents that run shell commands and edit files. Each takes the effects of a call, as checkrein.shell,
#   checkrein.patch, reading or writing gives them, and returns a set of reasons.
package checkrein.coding

# METADATA
# description: What a coding agent may never do.
deny(effects) := set() if {
	effects.removes == []
	effects.runs_download == false
} else := wipes(effects) | downloads(effects)

# METADATA
# description: What no rule could vouch for.
review(effects) := {_reason("unresolved", "cannot tell what would run: %s", why) | some why in effects.unresolved}

# METADATA
# description: What a coding agent may do once its user agrees.
confirm(effects) := secret_files(effects) | risky_commands(effects) if {
	# Most calls only read, and each function that is left out saves time.
	effects.writes == []
	effects.removes == []
} else := union({
	recursive_deletes(effects),
	secret_files(effects),
	agent_settings(effects),
	disk_writes(effects),
	risky_commands(effects),
})

# METADATA
# description: The effects of a tool that reads files, whose paths may be relative to cwd.
reading(paths, cwd) := object.union(_nothing, {"reads": _resolved(paths, cwd)})

# METADATA
# description: The effects of a tool that writes files, whose paths may be relative to cwd.
writing(paths, cwd) := object.union(_nothing, {"writes": _resolved(paths, cwd)})

_resolved(paths, cwd) := [checkrein.path(path, cwd) | some path in paths]

_nothing := {"commands": [], "reads": [], "writes": [], "removes": [], "runs_download": false, "unresolved": []}

_reason(rule, format, subject) := {"rule": rule, "message": sprintf(format, [subject])}
