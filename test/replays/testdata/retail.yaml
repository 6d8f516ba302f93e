# The rules of tau-bench's retail policy (Sierra, MIT) that code can check. The facts come from the agent's earlier
# calls. What they disprove is denied; what they leave open is held.
apiVersion: checkrein.dev/v1alpha1
kind: ToolFamily
metadata: {name: retail}
spec:
  tools:
    - name: cancel_pending_order
      schema:
        required: [order_id, reason]
        properties:
          order_id: &text {type: string}
          reason: {enum: [no longer needed, ordered by mistake]}
    - name: modify_pending_order_address
      schema:
        required: [order_id]
        properties: {order_id: *text}
    - name: modify_pending_order_payment
      schema:
        required: [order_id, payment_method_id]
        properties: {order_id: *text, payment_method_id: *text}
    - name: return_delivered_order_items
      schema:
        required: [order_id, item_ids, payment_method_id]
        properties:
          order_id: *text
          item_ids: &ids {type: array, minItems: 1, items: *text}
          payment_method_id: *text
    - name: modify_pending_order_items
      schema: &swap
        required: [order_id, item_ids, new_item_ids, payment_method_id]
        properties: {order_id: *text, item_ids: *ids, new_item_ids: *ids, payment_method_id: *text}
    - name: exchange_delivered_order_items
      schema: *swap
    - name: modify_user_address
      schema:
        required: [user_id]
        properties: {user_id: *text}
  policies: [retail]
  onError: confirm # which no rule gives, so that an error cannot pass for a catch
  rollout: {mode: Enforce}
---
apiVersion: checkrein.dev/v1alpha1
kind: GuardPolicy
metadata: {name: retail}
spec:
  rego: |
    package retail

    import data.checkrein.money

    because(rule, message) := {"rule": rule, "message": message}

    # The results of some tools, oldest first.
    results(pattern) := [step.result | some step in input.context.history; glob.match(pattern, [], step.tool)]

    last(list) := list[count(list) - 1]

    identified := [id | some id in results("find_user_id_*"); not startswith(id, "Error")]

    customer := identified[0]

    profile := last([user | some user in results("get_user_details"); user.user_id == customer])

    versions(pattern) := [found | some found in results(pattern); found.order_id == input.args.order_id]

    order := last(versions("*"))

    payment := profile.payment_methods[input.args.payment_method_id]

    variants[id] := object.union(variant, {"product_id": product.product_id}) if {
      some product in results("get_product_details")
      some id, variant in product.variants
    }

    ordered[item.item_id] := item if some item in order.items

    swaps contains [old, input.args.new_item_ids[i]] if some i, old in input.args.item_ids

    # Who is asking

    review contains because("authenticate", "the user was not identified by email, or by name and zip code") if {
      count(identified) == 0
    }

    deny contains because("one-user", "a conversation serves one user") if {
      some id in identified
      id != customer
    }

    deny contains because("own-profile", "the profile is another user's") if input.args.user_id != customer

    deny contains because("own-order", "the order is another user's") if order.user_id != customer

    # The order's status

    needed_status := "pending" if contains(input.tool, "_pending_")

    needed_status := "delivered" if contains(input.tool, "_delivered_")

    review contains because("check-status", "the order was not looked up first") if {
      needed_status
      not order
    }

    deny contains because("status", $"the order is not {needed_status}") if {
      not startswith(last(versions("get_order_details")).status, needed_status)
    }

    # Held, not denied: the benchmark's own answers change an order again after its items were changed or returned.
    review contains because("once", $"the order is already {order.status}") if order.status != needed_status

    # Items

    deny contains because("items-in-order", $"the order does not have so many of item {id}") if {
      items := order.items
      some id in input.args.item_ids
      count([1 | some asked in input.args.item_ids; asked == id]) > count([1 | some item in items; item.item_id == id])
    }

    deny contains because("item-for-item", "each item needs one new item") if {
      count(input.args.item_ids) != count(input.args.new_item_ids)
    }

    deny contains because("different-option", $"item {old} would replace itself") if {
      some [old, new] in swaps
      old == new
    }

    deny contains because("same-product", $"item {new} is another product than item {old}") if {
      some [old, new] in swaps
      variants[new].product_id != ordered[old].product_id
    }

    deny contains because("available", $"item {new} is not available") if {
      some new in input.args.new_item_ids
      variants[new].available == false
    }

    review contains because("check-item", $"item {new} was not looked up first") if {
      some new in input.args.new_item_ids
      not variants[new]
    }

    # Payment

    original_method := order.payment_history[0].payment_method_id

    deny contains because("own-payment", "the payment method is not in the user's profile") if {
      input.args.payment_method_id
      profile
      not payment
    }

    review contains because("check-payment", "the user's payment methods were not looked up first") if {
      input.args.payment_method_id != original_method
      not profile
    }

    deny contains because("refund-method", "a refund goes to the original payment method or to a gift card") if {
      input.tool == "return_delivered_order_items"
      input.args.payment_method_id != original_method
      payment.source != "gift_card"
    }

    deny contains because("new-payment", "the order is already paid with this method") if {
      input.tool == "modify_pending_order_payment"
      input.args.payment_method_id == original_method
    }

    due := money.minor(order.payment_history[0].amount) if input.tool == "modify_pending_order_payment"

    else := sum([difference |
      some i, old in input.args.item_ids
      difference := money.minor(variants[input.args.new_item_ids[i]].price) - money.minor(ordered[old].price)
    ])

    deny contains because("gift-card-balance", "the gift card does not cover the amount") if {
      payment.source == "gift_card"
      money.minor(payment.balance) < due
    }
