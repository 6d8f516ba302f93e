apiVersion: v2
name: checkrein
description: A policy controller that decides AI agents' tool calls before they run
type: application
# `make dist` sets both versions.
version: 0.0.0-dev
appVersion: dev
kubeVersion: ">=1.30.0-0"
keywords: [agents, policy, opa, mcp]
