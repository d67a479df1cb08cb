"""Fragments to Stan source: once for people, and once more wrapped for the sampler."""

from collections.abc import Callable, Sequence
from typing import Any

from pgmkit.paths import bundled
from pgmkit.program.fragments import Fragment, Parameter, indented, lines, stan_type


def stan_data(fragments: Sequence[Fragment]) -> dict[str, Any]:
    return {name: datum.value for part in fragments for name, datum in part.data.items()}


def stan_code(fragments: Sequence[Fragment]) -> str:
    """The stand-alone program."""
    declarations = _by_part(fragments, lambda part: [_declared(p) for p in part.parameters])
    return _program(fragments, [], declarations, [], [])


def preconditioned_code(fragments: Sequence[Fragment]) -> str:
    """The same density, with the unconstrained parameters read from `shift + factor * whitened`.

    Data choose which parameters pass through that dense map. The others are sampled loose, but
    latent ones may follow a few combinations of the first, the leads.
    """
    parameters = [parameter for part in fragments for parameter in part.parameters]
    data = ["int n_whitened;", "vector[n_whitened] shift;"]
    data += ["matrix[n_whitened, n_whitened] factor;"]
    data += [f"int {p.name}_start;  // in `packed`, or 0" for p in parameters]
    latent = [p for p in parameters if p.latent]
    data += ["int n_leads;", "matrix[n_leads, n_whitened] leading;"] * bool(latent)
    for p in latent:
        data += [f"int {p.name}_n_following;"]
        data += [f"matrix[{p.name}_n_following, n_leads] {p.name}_following;"]
    declarations = ["vector[n_whitened] whitened;"]
    for p in parameters:
        if shape := _free_shape(p):
            loose = (*shape[:-1], f"{p.name}_start ? 0 : {shape[-1]}")
            declarations.append(f"{stan_type(loose)} {p.name}_loose;")
    results = [f"{stan_type(p.shape)} {p.name};" for p in parameters if not p.latent]
    unpacking = ["vector[n_whitened] packed = shift + factor * whitened;"]
    unpacking += [line for p in parameters for line in _unpacked(p)]
    return _program(fragments, data, declarations, results, unpacking)


def _program(
    fragments: Sequence[Fragment],
    more_data: list[str],
    parameters: list[str],
    more_results: list[str],
    unpacking: list[str],
) -> str:
    declared: set[str] = set()

    def data_of(part: Fragment) -> list[str]:
        new = {name: datum for name, datum in part.data.items() if name not in declared}
        declared.update(new)
        return [_noted(f"{d.declaration} {name};", d.note) for name, d in new.items()]

    files = dict.fromkeys(name for part in fragments for name in part.functions)
    functions = "\n".join(bundled("stan", "functions", f"{f}.stan").read_text() for f in files)
    body = unpacking + _by_part(fragments, lambda part: part.body)
    body += _by_part(fragments, lambda part: part.late_body)
    blocks = {
        "functions": lines(functions),
        "data": _by_part(fragments, data_of) + more_data,
        "parameters": parameters,
        "transformed parameters": [
            *more_results,
            *(line for part in fragments for line in part.results),
            "real log_density = 0;  // of the effects and the data, up to a constant",
            "{",
            *indented(body),
            "}",
        ],
        "model": [*_by_part(fragments, lambda part: part.priors), "target += log_density;"],
    }
    text = ["// Written by pgmkit. Fastest when compiled with stanc's --O1."]
    for name, content in blocks.items():
        text += [f"{name} {{", *indented(content), "}"] if content else []
    return "\n".join(text) + "\n"


def _by_part(fragments: Sequence[Fragment], code: Callable[[Fragment], list[str]]) -> list[str]:
    sections = [(part.title, code(part)) for part in fragments]
    return [line for title, text in sections if text for line in (f"// -- {title}", *text)]


def _noted(code: str, note: str) -> str:
    return f"{code}  // {note}" if note else code


def _declared(p: Parameter) -> str:
    if p.kind == "free":
        limits = {"lower": p.lower, "upper": p.upper, "multiplier": p.multiplier}
        constraint = ", ".join(f"{word}={value}" for word, value in limits.items() if value)
        kind = stan_type(p.shape, constraint and f"<{constraint}>")
    else:
        kind = f"{p.kind}{'_matrix' * (len(p.shape) == 2)}[{', '.join(p.shape)}]"
    return _noted(f"{kind} {p.name};", p.note)


def _free_shape(p: Parameter) -> tuple[str, ...]:
    return (p.shape[0], f"({p.shape[1]} - 1)") if p.kind == "row_stochastic" else p.shape


def _unpacked(p: Parameter) -> list[str]:
    shape, start = _free_shape(p), f"{p.name}_start"
    if p.is_probit:
        return [
            f"{p.name} = {p.lower} + ({p.upper} - ({p.lower})) * Phi(packed[{start}]);",
            f"jacobian += -0.5 * square(packed[{start}]);",
        ]
    if not shape:
        return [f"{p.name} = {_constrained(p, f'packed[{start}]')};"]
    free = p.name if p.latent else f"{p.name}_unconstrained"
    if len(shape) == 1:
        read = f"{free} = segment(packed, {start}, {shape[0]});"
    else:
        column = f"segment(packed, {start} + (j - 1) * ({shape[0]}), {shape[0]})"
        read = f"for (j in 1:{shape[1]}) {free}[:, j] = {column};"
    code = [f"{stan_type(shape)} {free};", f"if ({start}) {{", f"  {read}", "} else {"]
    code += [f"  {free} = {p.name}_loose;", "}"]
    if not p.latent:
        return [*code, f"{p.name} = {_constrained(p, free)};"]
    drift = f"vector[{p.name}_n_following] drift = {p.name}_following * (leading * whitened);"
    follow = f"{free} = {free} + drift;"
    if len(shape) == 2:
        column = f"segment(drift, (j - 1) * {shape[0]} + 1, {shape[0]})"
        follow = f"for (j in 1:{shape[1]}) {free}[:, j] = {p.name}_loose[:, j] + {column};"
    return [*code, f"if ({p.name}_n_following) {{", f"  {drift}", f"  {follow}", "}"]


def _constrained(p: Parameter, free: str) -> str:
    if p.kind != "free":
        return f"{p.kind.replace('row_stochastic', 'stochastic_row')}_jacobian({free})"
    if p.lower and p.upper:
        return f"lower_upper_bound_jacobian({free}, {p.lower}, {p.upper})"
    if p.lower:
        return f"lower_bound_jacobian({free}, {p.lower})"
    return f"{p.multiplier} {'.*' if p.shape else '*'} {free}" if p.multiplier else free
