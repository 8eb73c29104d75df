"""What PTOAS accepts for one arch, beyond the rules of all tile IR, which each op checks itself."""

from ptoc.dialects.pto.rules.ptoas import check_ptoas_rules

__all__ = ["check_ptoas_rules"]
