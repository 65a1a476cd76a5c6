"""The whole job: its steps in turn, and the report that gathers their findings."""
