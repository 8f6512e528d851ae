"""The attributes that extractors are not given."""

IMPLIED = frozenset(
    """T N Tidx Tindices Tparams Taxis Tshape Tperm Tpaddings Tmultiples Tdim Tlen Index SrcT TI
    Tblock_shape Tcrops U Ta Tb Tk Tindex Tshift Tnumsegments Tsegmentids
    Tlabels T_threshold""".split()  # noqa: SIM905
)
"""These only restate the types or the number of a node's inputs."""
