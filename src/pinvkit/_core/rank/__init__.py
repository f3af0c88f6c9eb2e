"""The rank rule, the dependencies among the columns, and the least norm."""
