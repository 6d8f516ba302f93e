apiVersion: checkrein.dev/v1alpha1
kind: ToolFamily
metadata: {name: enforced}
spec:
  tools: [{name: enforced}]
  policies: [asked]
  rollout: {mode: Enforce}
---
apiVersion: checkrein.dev/v1alpha1
kind: ToolFamily
metadata: {name: shadowed}
spec:
  tools: [{name: shadowed}]
  policies: []
  rollout: {mode: Shadow}
---
apiVersion: checkrein.dev/v1alpha1
kind: GuardPolicy
metadata: {name: asked}
spec:
  judge:
    model: jev-1.14.0
    questions:
      - name: asked
        type: noul
        instructions: "`user_request` asks for `proposed_action`."
        require: {approveAt: 0.9, blockAt: 0.1}
