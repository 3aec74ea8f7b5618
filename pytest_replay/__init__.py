"""Fail a test when another model or prompt changes what an LLM agent commits."""
