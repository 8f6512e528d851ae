"""IR 10 and IR 7, for the runtimes of 2020 and 2021.

These targets take only the forms that were checked on those runtimes. `limits` and the layers of
`ir7` and `ir10` list them, and `rewrites` brings other nodes into such a form.
"""
