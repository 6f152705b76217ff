"""What Linux tells and does, beyond opening and reading a file. No policy of searching lives here."""
