"""Lending Club's loan files, listings files and payment history."""
