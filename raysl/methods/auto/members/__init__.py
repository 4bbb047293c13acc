"""The members that a campaign searches, beside `auto`'s usual candidates."""
