apiVersion: checkrein.dev/v1alpha1
kind: ToolFamily
metadata: {name: family1}
spec: {tools: [{name: "one_*"}], policies: [refunds], rollout: {mode: Enforce}}
---
apiVersion: checkrein.dev/v1alpha1
kind: ToolFamily
metadata: {name: family2}
spec: {tools: [{name: "two_*"}], policies: [refunds], rollout: {mode: Shadow}}
---
apiVersion: checkrein.dev/v1alpha1
kind: GuardPolicy
metadata: {name: refunds}
spec:
  requires: [{path: args.amount, type: number}]
  rego: |
    package refunds
    confirm contains {"rule": "large", "message": "the user must agree"} if input.args.amount > 400
  judge:
    model: jev-1.14.0
    questions:
      - {name: asked, type: noul, instructions: The user asks for this., require: {approveAt: 0.9, blockAt: 0.1}}
