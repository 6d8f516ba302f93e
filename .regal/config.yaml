capabilities:
  plus:
    builtins:
      - name: checkrein.shell
        type: function
        decl:
          args: [{type: string}]
          result: {type: any}
project:
  roots: [rego]
rules:
  idiomatic:
    # This is a library: the entry points are in the policies that import it.
    no-defined-entrypoint: {level: ignore}
