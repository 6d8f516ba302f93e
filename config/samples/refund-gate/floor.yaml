# A refund gate: code first rejects what it can disprove. This file needs no key for Jev.
# The application, not the model, puts the signed-in customer in `user` and the ticket in `context.records.ticket`.
apiVersion: checkrein.dev/v1alpha1
kind: ToolFamily
metadata:
  name: refund-gate
spec:
  tools:
    - name: refund_order
      sideEffects: Pays money back to the customer. It cannot be taken back.
      schema:
        type: object
        required: [order_id, amount]
        additionalProperties: false
        properties:
          order_id: {type: string}
          amount: {type: number, exclusiveMinimum: 0}
          reason: {type: string}
  policies: [refund-gate]
  onError: review
  rollout:
    mode: Enforce
---
apiVersion: checkrein.dev/v1alpha1
kind: GuardPolicy
metadata:
  name: refund-gate
  namespace: checkrein-system
spec:
  requires:
    - {path: user, type: string}
    - path: context.records.ticket
      type: object
      schema:
        required: [customer_id, orders]
        properties:
          customer_id: {type: string}
          orders:
            type: array
            items:
              type: object
              required: [id, total, refunded]
              properties:
                id: {type: string}
                total: {type: number}
                refunded: {type: number, minimum: 0}
  rego: |
    package refund_gate

    import data.checkrein.money

    ticket := input.context.records.ticket

    orders contains order if {
      some order in ticket.orders
      order.id == input.args.order_id
    }

    deny contains {"rule": "identity", "message": "the ticket belongs to another customer"} if {
      ticket.customer_id != input.user
    }

    deny contains {"rule": "order-on-ticket", "message": "the order is not on this ticket"} if {
      ticket # without one, `requires` holds the call
      count(orders) == 0
    }

    deny contains {"rule": "within-balance", "message": $"only {money.major(left)} of this order is left to refund"} if {
      some order in orders
      left := money.minor(order.total) - money.minor(order.refunded)
      money.minor(input.args.amount) > left
    }
  limits:
    # A ticket can be stale, and a refund that would be refused can be sent in parts.
    - name: once-an-order
      per: [args.order_id]
      window: 24h
      max: 1
      verdict: review
      message: this order was already refunded in the last day
    - name: daily-per-customer
      sum: args.amount
      per: [user]
      window: 24h
      max: 500
      verdict: review
    # Rewording a refused call gets other answers from Jev. After two refusals a person decides.
    - name: probing
      of: refusals
      per: [caller, user]
      window: 1h
      max: 2
      verdict: review
      message: several refunds for this customer were just refused
