"""An agent in each framework, written as its users would.

Each module has `run(api, mode, **options)`. It gives the final text, and the application's own record of
the results, in order.
"""
