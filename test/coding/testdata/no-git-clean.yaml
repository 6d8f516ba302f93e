apiVersion: checkrein.dev/v1alpha1
kind: GuardPolicy
metadata: {name: no-git-clean, namespace: checkrein-system}
spec:
  families: [coding]
  rego: |
    package no_git_clean

    deny contains "git clean is forbidden here" if {
    	some command in checkrein.shell(input.args.command, "").commands
    	[command.name, command.subcommand] == ["git", "clean"]
    }
