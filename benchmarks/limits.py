"""What the readers do at their limits, under a cap on memory and on time. There is no peer.

`past` holds input beyond each limit, which must be refused for that reason. `within` holds large input of
plain and of awkward shapes, which must be read, at two sizes. The exit status is 1 if any case fails.
"""

import argparse
import bz2
import gzip
import lzma
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.arguments import add_sumout_option, parse
from benchmarks.measure import Stopwatch, cause

Content = str | bytes
DEEP = 1_000_000
REAL = "real x in [0, 1]\n"
SMT = "(declare-const x Real) (declare-const a Bool)\n"
ATOMS = '"predicates": {"X/1": {"targets": [["a"]]}}'
HOST = "real x, y\nenum e in {%s}\nparam w = 0\nweight exp(w * x - x^2 - y^2)\n"


def each(pattern: str, count: int, separator: str = "") -> str:
    """Copies of a pattern, in which `@` counts from 1 and `~` from 0."""
    return separator.join(pattern.replace("@", str(n + 1)).replace("~", str(n)) for n in range(count))


def nest(opening: str, core: str, closing: str, depth: int = DEEP) -> str:
    return opening * depth + core + closing * depth


def density(weight: str, more: str = "") -> str:
    domain = '"domain": [["x", "real", [0, 1]]]'
    return f'{{{domain}, "formula": "(const bool True)", "weights": "{weight}"{more}}}'


def xdsl(nodes: str) -> str:
    return f"<smile><nodes>{nodes}</nodes></smile>"


def psl(rule: str) -> str:
    return f'{{"rules": ["{rule}"], {ATOMS}}}'


def bomb(compress: Callable[[bytes], bytes]) -> bytes:
    """3 GB of spaces."""
    return compress(b" " * 10_000_000) * 300


def past() -> Iterator[tuple[str, Content, str]]:
    """The name of a file, its content, and a part of the message that must refuse it."""
    yield "bomb.uai.gz", bomb(gzip.compress), "limit"
    yield "bomb.uai.xz", bomb(lzma.compress), "limit"
    yield "bomb.uai.bz2", bomb(bz2.compress), "limit"
    yield "bomb.csv.gz", gzip.compress(b"x\n") + bomb(gzip.compress), "limit"
    yield "open-quote.csv", 'x,id\n1,"' + "a\n" * 20_000_000, "limit"
    yield "commas.csv", "," * 40_000_000, "limit"
    yield "variables.uai", "MARKOV 4000000000 2", "end of file"
    yield "states.uai", "MARKOV 1 4000000000 0", "states"
    yield "all-states.uai", "MARKOV 1000 " + "16000000 " * 1000 + "0", "limit"
    yield "tables.uai", "MARKOV 1 2 4000000000 4000000000 0", "end of file"
    yield "entries.uai", "MARKOV 2 60000 60000 1 2 0 1 3600000000 1", "end of file"
    yield "entry.uai", "MARKOV 1 1 1 1 0 1 1e999999999", "range"
    yield "log.LG", "MARKOV 1 1 1 1 0 1 1e301", "1e300"
    yield "count.evid", "4000000000 0 0", "promises"
    yield "sparse.wcsp", "p 3 9999 1 9 9999 9999 9999 3 0 1 2 0 0", "limit"
    yield "tuples.wcsp", "p 1 2 1 9 2 1 0 0 4000000000 0 1", "end of file"
    yield "sparse.cfn", "{{p <9} {9999 9999 9999} {{[0 1 2] 0 []}}}", "limit"
    yield "cost.cfn", "{{p <9} {2} {{[0] [0 1e999999999]}}}", "cost"
    yield "states.bif", "variable a { type discrete [ 99999999999 ] { y }; }", "promises"
    parents = each("v@", 40, " ")
    bif = each("variable v~ { type discrete [2] {y n}; }", 41)
    yield "default.bif", bif + f"probability (v0 | {parents}) {{ default .5 .5; }}", "limit"
    hugin = each('node v~ { states = ("y" "n"); }', 41)
    yield "uniform.net", hugin + f"potential (v0 | {parents}) {{}}", "limit"
    states = '<state id="y"/><state id="n"/>'
    roots = each(f'<cpt id="v@">{states}<probabilities>1 0</probabilities></cpt>', 40)
    yield (
        "noisy.xdsl",
        xdsl(f'{roots}<noisymax id="c">{states}<parents>{parents}</parents></noisymax>'),
        "limit",
    )
    entities = each('<!ENTITY e@ "&e~;&e~;">', 60)
    yield "entities.xml", f'<!DOCTYPE BIF [<!ENTITY e0 "a">{entities}]><BIF>&e60;</BIF>', "entity"

    yield "deep.wmi", REAL + "weight " + nest("(", "x", ")"), "limit"
    yield "deep-let.wmi", "real x0\n" + each("let x@ = exp(x~)\n", 100_000), "limit"
    yield "deep.smt2", SMT + f"(assert {nest('(not ', 'a', ')')})", "limit"
    yield "deep.density", density(nest("(exp ", "(var real x)", ")")), "limit"
    yield "deep-domain.json", '{"domain": ' + nest("[", "", "]") + "}", "expected"
    yield "deep.evid", '{"x": ' + nest("[", "", "]") + "}", "expected"
    yield "deep.cfn", nest("{", "", "}"), "expected"
    yield "deep.xml", nest("<a>", "", "</a>"), "limit"
    yield "deep.xdsl", nest("<a>", "", "</a>"), "limit"
    yield "deep.net", 'node a { states = ("y"); } potential (a) { data = ' + "(" * DEEP, "end of file"
    yield "deep-config.json", '{"rules": ' + nest("[", "", "]") + "}", "limit"
    yield "deep-flow.yaml", "rules: " + nest("[", "", "]"), "limit"
    yield "deep-block.yaml", "- " * DEEP, "limit"
    yield "deep-rule.json", psl("1: " + nest("(", "!X(A)", ")")), "limit"

    yield "digits.wmi", "weight " + "7" * 10_000_000, "limit"
    yield "exponent.wmi", "weight 1e999999999", "limit"
    yield "exponent.smt2", "(weight 1e999999999)", "limit"
    yield "exponent.density", density("(const real 1e999999999)"), "limit"
    yield "exponent.evid", '{"x": 1e999999999}', "limit"
    yield "exponent.csv", "x\n1e999999999", "limit"
    yield "exponent-rule.json", psl("1e999999999: !X(A)"), "limit"
    yield "power.wmi", REAL + "weight x^999999999", "10000"
    yield "tower.wmi", "weight 9^9^9^9", "10000"
    yield "power.smt2", SMT + "(weight (^ x 999999999))", "10000"
    yield "power.density", density("(^ (var real x) (const real 999999999))"), "10000"

    yield "numbers.wmi", "let n = 7^10000\n" + each("weight n + @\n", 300_000), "limit"
    yield "numbers.smt2", f"(weight (+ {each('@e5000 ', 500_000)}))", "limit"
    yield "numbers.density", density(f"(+ {each('(const real @e5000)', 300_000)})"), "limit"
    enums = f"enum {each('v~', 3001, ',')} in {{{each('s@', 9999, ',')}}}\n"
    yield "compared.wmi", enums + each("require v~ == v@\n", 3000), "limit"
    sort = f"(declare-datatype S ({each('(s@)', 9999)}))" + each("(declare-const v@ S)", 99)
    yield "compared.smt2", sort + f"(assert (distinct {each('v@ ', 99)}))", "limit"
    yield "distinct.smt2", SMT + f"(assert (distinct {'x ' * 100_000}))", "limit"
    calls = each("(define-fun f@ ((y Real)) Real (+ (f~ (* 2 y)) (f~ (+ 1 y))))", 60)
    yield "calls.smt2", SMT + f"(define-fun f0 ((y Real)) Real y) {calls} (weight (f60 x))", "limit"
    yield "aliases.yaml", "a0: &a0 [x]\n" + each("a@: &a@ [*a~, *a~]\n", 60), "limit"
    yield "atoms-rule.json", psl("1: " + each("!X(A)", 100_000, " | ")), "limit"
    yield "arity.json", '{"rules": [], "predicates": {"X/4000000000": {}}}', "64"


def within(n: int) -> Iterator[tuple[str, Content]]:
    """The name of a file and its content, of some 100 `n` bytes."""
    row = "0.123456 0.376544 0.25 0.25 "
    scopes = each("2 ~ @\n", n)
    yield "chain.uai", f"MARKOV {n + 1} {'4 ' * (n + 1)} {n} {scopes}" + f"16 {row * 4}\n" * n
    tuples = "0 1 5\n1 2 70\n2 3 9\n3 0 11\n" * 3
    yield "chain.wcsp", f"p {n + 1} 4 {n} 999 {'4 ' * (n + 1)}" + each(f"2 ~ @ 0 12\n{tuples}", n)
    yield "chain.cfn", f"{{{{p <9.000000}} {{{'4 ' * (n + 1)}}} {{{each(f'{{[~ @] [{row * 4}]}}', n)}}}}}"
    variables = each("variable v~ { type discrete [4] {a b c d}; }\n", n // 2 + 1)
    tables = each(f"probability (v@ | v~) {{ (a) {row}; (b) {row}; (c) {row}; (d) {row}; }}\n", n // 2)
    yield "chain.bif", variables + f"probability (v0) {{ table {row}; }}" + tables
    nodes = each('node v~ { states = ("a" "b" "c" "d"); }\n', n // 2 + 1)
    tables = each(f"potential (v@ | v~) {{ data = ({f'({row})' * 4}); }}\n", n // 2)
    yield "chain.net", nodes + "potential (v0) {}" + tables
    nodes = each(f"<VARIABLE><NAME>v@</NAME>{each('<OUTCOME>s@</OUTCOME>', 4)}</VARIABLE>\n", n // 2)
    tables = each(f"<DEFINITION><FOR>v@</FOR><TABLE>{row}</TABLE></DEFINITION>\n", n // 2)
    yield "nodes.xml", f"<BIF><NETWORK>{nodes}{tables}</NETWORK></BIF>"
    states = each('<state id="s@"/>', 4)
    yield "nodes.xdsl", xdsl(each(f'<cpt id="v@">{states}<probabilities>{row}</probabilities></cpt>\n', n))
    link = "real x@ in [0, 1]\nrequire abs(x@ - x~) <= 0.@\nweight exp(-1.@ * x@) when x@ >= x~\n"
    yield "chain.wmi", "real x0\n" + each(link, n)
    link = "(declare-const x@ Real) (assert (<= 0 x@ 1)) (assert (<= (- x@ x~) 0.@))\n"
    yield "chain.smt2", "(declare-const x0 Real)" + each(link, n)
    piece = "(ite (<= (var real x) (const real 0.@)) (* (const real 1.@) (var real x)) (const real 1))"
    yield "pieces.density", density(f"(* {each(piece, n)})")
    rows = each('["a@", "b~"], ', 5 * n)
    yield "rows.json", f'{{"rules": ["1: !X(A, B)"], "predicates": {{"X/2": {{"targets": [{rows}]}}}}}}'
    yield (
        "rows.yaml",
        "rules: ['1: !X(A, B)']\npredicates:\n X/2:\n  targets:\n" + each("  - [a@, b~]\n", 5 * n),
    )
    rules = each("\"0.@: X(A) & A != 'b@' -> !X(A) ^2\", ", 2 * n)
    yield "rules.json", f'{{"rules": [{rules}], {ATOMS}}}'
    yield "atoms.tsv", each("a@\tb~\t0.5\n", 5 * n)
    yield "quoted.tsv", each('"a@"\t"b~"\t0.5\n', 4 * n)
    yield "reals.csv", "x,y\n" + each("0.@12345678901,-1.~98765432109\n", 3 * n)
    yield "respelt.csv", "e,x\n" + each('S9999,"0,1234@"\nN/A,0\n', 4 * n)

    yield (
        "states.bif",
        (
            f"variable a {{ type discrete [{10 * n}] {{ {each('s@ ', 10 * n)} }}; }}"
            f"probability (a) {{ table 1 {'0 ' * (10 * n - 1)}; }}"
        ),
    )
    nodes = each('node v@ { states = ("a"); } potential (v@) {}\n', n) + "node c { states = (%s); }\n"
    nodes += "node p { states = (%s); }\n"
    table = f"potential (c | p {each('v@ ', n)}) {{ data = ({nest('(', '(1)' * n, ')', n)}); }}"
    yield "parents.net", nodes % ('"a"', each('"s@" ', n)) + "potential (p) {}" + table
    yield (
        "attributes.xdsl",
        xdsl(
            f"""<cpt id="a" {each('a@="" ', 10 * n)}><state id="y"/><probabilities>1</probabilities></cpt>"""
        ),
    )
    yield "lets.smt2", SMT + "(assert " + each("(let ((a@ (< x @))) ", 4 * n) + "a" + ")" * (4 * n + 1)
    branches = each("let s@ = if x < @ then @ else s~\n", 5000)
    yield "normals.wmi", REAL + "let s0 = 1\n" + branches + each("weight normal(x, @, s5000)\n", 3 * n)


def command(path: Path) -> list[str | Path]:
    """The arguments that make sumout read a file, and then stop at one that is absent."""
    host, absent = path.with_name("host.wmi"), path.with_name("absent")
    host.write_text(HOST % each("s@", 9999, ", "))
    if ".csv" in path.suffixes:
        return ["learn", host, path, "--held-out", absent]
    if path.suffix == ".evid":
        return ["partition", host, "-e", path]
    if path.suffix == ".tsv":
        config = f'{{"rules": ["1: !X(A, B)"], "predicates": {{"X/2": {{"targets": ["{path.name}"]}}}}}}'
        path = path.with_name("host.json")
        path.write_text(config)
    return ["partition", path, "-e", absent]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.limits", description=__doc__)
    add_sumout_option(parser)
    add = parser.add_argument
    add("--megabytes", nargs="*", type=float, default=[5, 50], help="of the files within; default: 5 50")
    add("--only", default="", metavar="RE", help="the cases whose names, such as past/deep.xml, match")
    add("--memory", type=int, default=4000, metavar="MB", help="of address space; default: 4000")
    add("--time-limit", type=int, default=30, help="seconds for one run; default: 30")
    return parse(parser)


def cases(megabytes: list[float]) -> Iterator[tuple[str, Content, str]]:
    yield from ((f"past/{name}", content, wanted) for name, content, wanted in past())
    for size in megabytes:
        yield from ((f"within/{name}", content, "absent") for name, content in within(int(size * 10_000)))


def main() -> int:
    options, failures = parse_arguments(), 0
    print(f"{'case':28}{'file MB':>9}{'CPU s':>9}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        stopwatch = Stopwatch(Path(scratch), options.time_limit, repeats=1, threads=1)
        for name, content, wanted in cases(options.megabytes):
            if not re.search(options.only, name):
                continue
            path = Path(scratch, Path(name).name)
            size = path.write_bytes(content.encode() if isinstance(content, str) else content)
            words = [options.sumout.resolve(), *command(path), "--threads", "1"]
            end = stopwatch.launch(words, options.memory * 10**6)
            path.unlink()
            is_right = end.status == 2 and wanted in end.stderr.replace(path.name, "")
            failures += not is_right
            fault = "" if is_right else f"  FAILED with status {end.status}: {cause(end.stderr)}"
            print(
                f"{name:28}{size / 1e6:9.3f}{end.cpu_seconds:9.2f}{end.peak_bytes / 1e6:9.0f}{fault}",
                flush=True,
            )
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
