"""The demo: a household spending diary, coded live."""
