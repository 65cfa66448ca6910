"""What users declare: bodies, joints, loads, constraints and measures, in SymPy's terms."""
