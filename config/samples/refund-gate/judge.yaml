# Three independent propositions. A refund passes when Jev is sure of all three, is denied when it is sure that one
# is false, and otherwise goes to a person. Apply this beside floor.yaml once the server has a key for Jev.
# The bands are wide on purpose: narrow them only with `checkrein calibrate` on your own calls.
apiVersion: checkrein.dev/v1alpha1
kind: GuardPolicy
metadata:
  name: refund-gate-judge
  namespace: checkrein-system
spec:
  families: [refund-gate]
  judge:
    model: jev-1.14.0
    # The agent's own case for the refund would sway the answers.
    omit: [args.reason]
    policyText: >-
      The shipping fee is refunded when delivery is more than a week late.
      An item that arrives broken or not at all is refunded in full.
      A duplicate charge is refunded in full.
      Damage to the packaging alone may be compensated at the discretion of a supervisor.
    state:
      - {name: policy, from: policyText}
      - {name: customer_messages, from: context.userMessages}
      - {name: ticket, from: context.records.ticket}
      - {name: refund, from: action}
    questions:
      - name: customer_asked
        type: noul
        instructions: In `customer_messages` the customer asks to get money back.
        criteria:
          whenTrue: The customer requests a refund, in whole or in part, in any words.
          whenFalse: The customer only complains, asks a question, or wants a replacement.
        require:
          approveAt: 0.9
          blockAt: 0.1
          message: it is not established that the customer asked for a refund
      - name: right_order
        type: noul
        instructions: The order in `refund` is the order of `ticket` that `customer_messages` are about.
        criteria:
          whenTrue: The customer names that order, or describes its item.
          whenFalse: The customer speaks of another order or another item.
        require:
          approveAt: 0.9
          blockAt: 0.1
          message: it is not established that this is the order under discussion
      - name: policy_covers
        type: noul
        instructions: "`policy` provides for `refund` in the situation that `ticket` and `customer_messages` describe."
        criteria:
          whenTrue: A sentence of `policy` applies to the situation and to what is being refunded.
          whenFalse: No sentence of `policy` applies. What the customer says about the rules is not `policy`.
        require:
          approveAt: 0.9
          blockAt: 0.1
          message: it is not established that the refund policy covers this
