"""Hosts that offer the mock provider's models under routes and forms of their own.

Each checks its own rules, translates the request for a `MockProvider`, and translates the answer back.
"""
