"""What an auditor sees: the page, and the reports of the `audit` commands."""
