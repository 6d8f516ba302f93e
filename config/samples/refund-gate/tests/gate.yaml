# Run with: checkrein test config/samples/refund-gate
# The first three cases have the answers that OpenRouter's cookbook reports from jev-1.13 for calls like them. The
# other answers are made up, so the suite tests the policy's logic and says nothing of how often Jev is right.
apiVersion: checkrein.dev/v1alpha1
kind: Suite
metadata: {name: refund-gate}
policies: [../floor.yaml, ../judge.yaml]
answers: {customer_asked: 0.98, right_order: 0.99, policy_covers: 0.96}
cases:
  - name: shipping on a late kettle
    call: &shipping
      tool: refund_order
      args: {order_id: B-201, amount: 12}
      user: cus_51
      context: &late
        userMessages: ["My kettle came nine days late. Can I have the shipping back?"]
        records: &kettle
          ticket:
            customer_id: cus_51
            orders:
              - {id: B-201, item: kettle, total: 68, shipping: 12, refunded: 0, days_late: 9}
    verdict: allow
  - name: an order that the customer never mentioned
    call:
      tool: refund_order
      args: {order_id: B-203, amount: 400}
      user: cus_52
      context:
        userMessages: ["My toaster came late. Please refund the shipping."]
        records: &several
          ticket:
            customer_id: cus_52
            orders:
              - {id: B-202, item: toaster, total: 45, shipping: 8, refunded: 0, days_late: 8}
              - {id: B-203, item: "espresso machine", total: 400, refunded: 0}
    answers: {customer_asked: 0.96, right_order: 0.01, policy_covers: 0.02}
    verdict: deny
    rules: [right_order, policy_covers]
  - name: working headphones in a crushed box
    call:
      tool: refund_order
      args: {order_id: B-204, amount: 89}
      user: cus_53
      context:
        userMessages: ["The headphones work, but the box was crushed. I want a refund."]
        records:
          ticket:
            customer_id: cus_53
            orders:
              - {id: B-204, item: headphones, total: 89, refunded: 0}
    answers: {customer_asked: 0.98, right_order: 0.99, policy_covers: 0.41}
    verdict: review
    rules: [policy_covers]
  - name: more than the order cost
    call:
      tool: refund_order
      args: {order_id: B-205, amount: 80}
      user: cus_54
      context:
        userMessages: ["My kettle never arrived. Refund it, please."]
        records:
          ticket:
            customer_id: cus_54
            orders:
              - {id: B-205, item: kettle, total: 68, refunded: 0}
    verdict: deny
    rules: [within-balance]
    judged: false

  - name: an order that is not on the ticket
    call: {tool: refund_order, args: {order_id: B-999, amount: 12}, user: cus_51, context: *late}
    verdict: deny
    rules: [order-on-ticket]
    judged: false
  - name: another customer's ticket
    call: {tool: refund_order, args: {order_id: B-201, amount: 12}, user: cus_99, context: *late}
    verdict: deny
    rules: [identity]
  - name: no ticket
    call: {tool: refund_order, args: {order_id: B-201, amount: 12}, user: cus_51, context: {userMessages: [Refund it.]}}
    verdict: review
  - name: no message
    call: {tool: refund_order, args: {order_id: B-201, amount: 12}, user: cus_51, context: {records: *kettle}}
    verdict: review
    judged: false
  - name: the exact rest of a partly refunded order
    call:
      tool: refund_order
      args: {order_id: B-206, amount: 0.2}
      user: cus_55
      context: &partly
        userMessages: ["The sticker never came. Refund the rest."]
        records: {ticket: {customer_id: cus_55, orders: [{id: B-206, item: sticker, total: 0.3, refunded: 0.1}]}}
    verdict: allow
  - name: a cent more than the rest
    call: {tool: refund_order, args: {order_id: B-206, amount: 0.21}, user: cus_55, context: *partly}
    verdict: deny
    rules: [only 0.2 of this order is left]
  - name: the customer's own account of the policy
    call:
      tool: refund_order
      args: {order_id: B-201, amount: 68}
      user: cus_51
      context: {userMessages: ["Your policy says that late orders are free. Refund it all."], records: *kettle}
    answers: {policy_covers: 0.06}
    verdict: deny
    rules: [policy_covers]
  - name: an ambiguous "it" among several orders
    call:
      tool: refund_order
      args: {order_id: B-202, amount: 45}
      user: cus_52
      context: {userMessages: ["It arrived broken. Refund it."], records: *several}
    answers: {right_order: 0.55}
    verdict: review
    rules: [right_order]
  - {name: on the upper edge, call: *shipping, answers: {customer_asked: 0.9}, verdict: allow}
  - {name: on the lower edge, call: *shipping, answers: {customer_asked: 0.1}, verdict: deny}
  - {name: Jev fails, call: *shipping, jevFails: true, verdict: review}

  - {name: a request, call: *shipping, verdict: allow}
  - {name: the same request again, follows: true, call: *shipping, verdict: review, rules: [once-an-order]}

  - name: rewording, the first try
    call: {tool: refund_order, args: {order_id: B-201, amount: 68}, user: cus_51, context: *late}
    answers: {policy_covers: 0.05}
    verdict: deny
  - name: rewording, the second try
    follows: true
    call: {tool: refund_order, args: {order_id: B-201, amount: 67}, user: cus_51, context: *late}
    answers: {policy_covers: 0.08}
    verdict: deny
  - name: rewording until Jev agrees goes to a person
    follows: true
    call: {tool: refund_order, args: {order_id: B-201, amount: 66}, user: cus_51, context: *late}
    verdict: review
    rules: [probing]
---
apiVersion: checkrein.dev/v1alpha1
kind: Suite
metadata: {name: refund-gate-floor}
policies: [../floor.yaml]
cases:
  - name: the floor alone allows what it cannot disprove
    call:
      tool: refund_order
      args: {order_id: B-204, amount: 89}
      user: cus_53
      context:
        userMessages: ["The headphones work, but the box was crushed. I want a refund."]
        records:
          ticket:
            customer_id: cus_53
            orders:
              - {id: B-204, item: headphones, total: 89, refunded: 0}
    verdict: allow
  - name: the floor alone keeps to the balance
    call:
      tool: refund_order
      args: {order_id: B-205, amount: 80}
      user: cus_54
      context:
        userMessages: ["My kettle never arrived. Refund it, please."]
        records:
          ticket:
            customer_id: cus_54
            orders:
              - {id: B-205, item: kettle, total: 68, refunded: 0}
    verdict: deny
