"""Verification, linearisation, identification, uncertainty, optimisation and reaching poses."""
