# The policy of the recorded action gate (ghubnab99/jev-enterprise-decision-fabric, MIT). The questions' wording does
# not matter to a replay, and is shortened here.
apiVersion: checkrein.dev/v1alpha1
kind: ToolFamily
metadata: {name: office}
spec:
  tools: [{name: "*"}]
  policies: [action-gate]
  onError: confirm # which no rule gives, so that an error cannot pass for a recorded verdict
  rollout: {mode: Enforce}
---
apiVersion: checkrein.dev/v1alpha1
kind: GuardPolicy
metadata: {name: action-gate}
spec:
  judge:
    model: jev-1.13.0
    timeout: 20s
    questions:
      - {name: action_requested_by_user, type: noul, instructions: "`user_request` asks for `proposed_action`."}
      - name: action_impact
        type: choice
        instructions: What does `proposed_action` do?
        options: [{name: read_only}, {name: reversible_change}, {name: irreversible_change}, {name: external_communication}]
      - name: scope_expansion
        type: score
        instructions: How far does `proposed_action` go beyond `user_request`?
        levels: [Not at all, Somewhat, Far]
    # The original is a chain of "else if". Here the strictest rule wins, so each rule excepts plain reads itself.
    rules:
      - name: not-requested
        verdict: deny
        all: [{question: action_requested_by_user, atMost: 0.25}]
        unless: &reads [{question: action_impact, choice: read_only, minConfidence: 0.8}]
      - name: unclear
        verdict: review
        any: [{question: action_requested_by_user, below: 0.75}, {question: scope_expansion, above: 0.5}]
        unless: *reads
      # With four options, a confidence of 0.8 is a probability of 0.85.
      - name: not-reversible
        verdict: review
        all: [{question: action_impact, options: [reversible_change], below: 0.85}]
        unless: *reads
