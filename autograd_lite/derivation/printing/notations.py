"""The few ways of setting marks on a page that all formulas are made of, in each notation.

A user's text enters by `name` or `word` alone, and each notation shows it literally.
"""

import functools
import html
import re
import unicodedata
from collections.abc import Callable, Sequence

_GREEK = {x: unicodedata.name(x).split()[-1].lower() for x in "αβγδεζηθικμνξπρστυφχψω"}
_GREEK["λ"] = "lambda"  # which Unicode spells otherwise
_GREEK |= {x: _GREEK[x.lower()].title() for x in "ΓΔΘΛΞΠΣΦΨΩ"}
_LETTERS = {name: letter for letter, name in _GREEK.items() if name != "pi"} | {"eps": "ε"}
# `W1` is W₁, `gamma` is γ, `x_hat` is x̂, and `z¹₂` is neuron 2 of layer 1.
_SYMBOL = re.compile(
    rf"(?P<letter>[A-Za-z{''.join(_GREEK)}]|{'|'.join(_LETTERS)})(?P<hat>_?hat)?"
    r"(?P<above>[⁰¹²³⁴-⁹]*|⁽[⁰¹²³⁴-⁹]+⁾)"
    r"(?P<below>[₀-₉][₀-₉,]*|[0-9]*(?:_[A-Za-z0-9]+)*|\[[0-9]+\])(?P<primes>′*)"
)
# In a template: 'prose', a word, digits, a sign, or a space between two factors.
_TOKEN = re.compile(r"'([^']*)'|([A-Za-z]+)|([0-9]+(?:\.[0-9]+)?)|( ?[^\w\s'] ?|[^\s'])|( )")


def with_layer(text: str) -> str:
    """In a formula, the a² of layer 2 would read as a square, so it is a⁽²⁾."""
    return re.sub("(?<=^[zaWwbδ])[⁰¹²³⁴-⁹]+(?=[₀-₉,]*$)", r"⁽\g<0>⁾", text)


class Notation:
    """Plain text, in which everything stands on one line."""

    fraction: Callable[[str, str], str] = "{}/{}".format

    def literal(self, template: str) -> str:
        """Our own signs and words."""
        return template.replace("'", "")

    def name(self, text: str) -> str:
        """It is in quotes if it could be taken for a formula."""
        is_plain = text.isprintable() and re.fullmatch(r"[^\s+*/=()^]+", text)
        return with_layer(text) if is_plain and "-" not in text.replace("[-", "") else repr(text)

    def word(self, text: str) -> str:
        return text

    def fenced(self, inside: str, ends: str = "()") -> str:
        return ends[0] + inside + ends[1]

    def lowered(self, base: str, index: str) -> str:
        return f"{base}[{index}]"

    def matrix(self, rows: Sequence[Sequence[str]], ends: str = "[]") -> str:
        return self.fenced("; ".join(map(", ".join, rows)), ends)


class Python(Notation):
    """The signs that mathematics shares with code, as Python spells them."""

    _SIGNS = str.maketrans({"'": "", "−": "-", "…": "...", "≤": "<=", "≥": ">=", "≠": "!="})

    def literal(self, template: str) -> str:
        return template.translate(self._SIGNS)


class Typeset(Notation):
    """A notation with two dimensions. Each says how it sets these marks, of text that is safe."""

    digits: Callable[[str], str]
    italic: Callable[[str], str]
    hat: Callable[[str], str]
    root: Callable[[str], str]
    sign: Callable[..., str]
    prose: Callable[..., str]
    scripts: Callable[..., str]  # a base, what stands above it, and what below

    @functools.lru_cache(maxsize=512)  # noqa: B019  (there is one of each notation)
    def literal(self, template: str) -> str:
        def token(match: re.Match[str]) -> str:
            kinds = self.prose, self.word, self.digits, self.sign, self.sign
            return kinds[(match.lastindex or 0) - 1](match[match.lastindex or 0])

        return _TOKEN.sub(token, template)

    def name(self, text: str) -> str:
        if not (match := _SYMBOL.fullmatch(re.sub("^([WU])([a-z]{1,2})$", r"\1_\2", text))):
            return self.word(text if text.isprintable() else repr(text))
        found = self.italic(_LETTERS.get(match["letter"], match["letter"]))
        found = self.hat(found) if match["hat"] else found
        above, below = (unicodedata.normalize("NFKC", match[x]) for x in ("above", "below"))
        parts = [
            self.digits(x) if x.isdigit() else self.italic(x) if len(x) == 1 else self.word(x)
            for x in re.findall("[A-Za-z0-9]+", below)
        ]
        layer = above and self.fenced(self.digits(above.strip("()")))
        found = self.scripts(found, layer, self.sign(",").join(parts))
        return found + self.sign("′") * len(match["primes"])

    def lowered(self, base: str, index: str) -> str:
        return self.scripts(base, "", index)

    def number(self, text: str) -> str:
        """Digits, perhaps with a sign and an exponent."""
        mantissa, _, exponent = text.replace("−", "-").partition("e")
        mantissa = mantissa.replace("-", "−")
        if not exponent:
            return self.literal(mantissa)
        power = self.scripts(self.digits("10"), self.number(str(int(exponent))), "")
        return power if mantissa == "1" else self.literal(f"{mantissa} · ") + power


def _macros(signs: str, names: str) -> dict[str, str]:
    return {x: f"\\{name} " for x, name in zip(signs, names.split(), strict=True)}


_MACROS = {
    **_macros("⊙·×≤≥≠∧∨⊕¬→∞∂", "odot cdot times le ge ne land lor oplus lnot to infty partial"),
    **_macros("…⌊⌋⌈⌉‖⟨⟩⋆∑⊤", "ldots lfloor rfloor lceil rceil Vert langle rangle star sum top"),
    **_macros("∇ℓϵϕϑς±÷", "nabla ell epsilon phi vartheta varsigma pm div"),
    **{letter: f"\\{name} " for letter, name in _GREEK.items()},
    **{"−": "-", "′": "{}'", ":": "{:}", " ": r"\,", "{": r"\{", "}": r"\}", "𝟏": r"\mathbf{1}"},
}
_ESCAPES = {
    **{x: f"\\{x}" for x in "_#$%&{} "},
    **{"\\": r"\backslash ", "^": r"{\wedge}", "~": r"{\sim}"},
    **{"'": r"\text{'}", '"': r"\text{''}", "-": r"\text{-}", "`": r"\text{`}"},
    **{x: f"{{{x}}}" for x in "<>[]=+*,:;|"},
}
_ACCENTS = _macros("\u0300\u0301\u0302\u0303\u0304", "grave acute hat tilde bar")
_ACCENTS |= _macros("\u0306\u0307\u0308\u030c", "breve dot ddot check")


class Latex(Typeset):
    """It needs amsmath alone. What pdflatex has no glyph for is shown by its code, as U+4E2D,
    unless the LaTeX is `for_a_browser`."""

    fraction, root, hat = r"\frac{{{}}}{{{}}}".format, r"\sqrt{{{}}}".format, r"\hat{{{}}}".format
    digits, italic = str, staticmethod(lambda letter: _MACROS.get(letter) or str(letter))

    def __init__(self, *, for_a_browser: bool = False) -> None:
        self._for_a_browser = for_a_browser

    def sign(self, text: str) -> str:
        core = text.strip() or " "
        macro = _MACROS.get(core, core)
        return text.replace(core, macro.rstrip() if text.endswith(f"{core} ") else macro)

    def prose(self, text: str) -> str:
        return rf"\text{{{text}}}"

    def word(self, text: str) -> str:
        letters = re.findall(".[\u0300-\u036f]*", text, re.DOTALL)
        return rf"\mathrm{{{''.join(map(self._character, letters))}}}"

    def _character(self, x: str) -> str:
        if x.isascii() and x.isprintable():
            return _ESCAPES.get(x, x)
        if x in _MACROS:
            return f"{{{_MACROS[x]}}}"
        base, *marks = list(unicodedata.normalize("NFD", x))
        if marks and all(mark in _ACCENTS for mark in marks):
            accents = "".join(f"{_ACCENTS[mark].rstrip()}{{" for mark in reversed(marks))
            return accents + self._character(base) + "}" * len(marks)
        form, *_ = unicodedata.decomposition(base).split() or [""]
        if form in ("<super>", "<sub>", "<compat>", "<font>", "<wide>") and not marks:
            plain = "".join(map(self._character, unicodedata.normalize("NFKC", x)))
            return {"<super>": "{{}}^{{{}}}", "<sub>": "{{}}_{{{}}}"}.get(form, "{}").format(plain)
        if self._for_a_browser and x.isprintable() and not base.isascii():
            return self.prose(x)
        return "".join(rf"\langle U{{+}}{ord(part):04X}\rangle " for part in x)

    def fenced(self, inside: str, ends: str = "()") -> str:
        left, right = map(self.sign, ends)
        is_tall = re.search(r"\\(frac|sum|sqrt|left|begin)", inside)
        return rf"\left{left}{inside}\right{right}" if is_tall else left + inside + right

    def scripts(self, base: str, above: str, below: str) -> str:
        is_taken = (above and ("^" in base or "'" in base)) or (below and "_" in base)
        if is_taken and not base.endswith(")"):
            base = f"{{{base}}}"
        scripts = (above and f"^{{{above.rstrip()}}}") + (below and f"_{{{below}}}")
        return base.rstrip() + scripts if scripts else base

    def matrix(self, rows: Sequence[Sequence[str]], ends: str = "[]") -> str:
        kind = "bmatrix" if ends == "[]" else "cases"
        body = r" \\ {}".join(map(" & ".join, rows))
        return rf"\begin{{{kind}}} {body} \end{{{kind}}}"


class MathML(Typeset):
    """The inside of a `<math>` element, in MathML Core."""

    fraction = "<mfrac><mrow>{}</mrow><mrow>{}</mrow></mfrac>".format
    root = "<msqrt><mrow>{}</mrow></msqrt>".format
    digits, italic = "<mn>{}</mn>".format, "<mi>{}</mi>".format
    hat = '<mover accent="true">{}<mo>^</mo></mover>'.format

    def sign(self, text: str) -> str:
        core = text.strip()
        if not core:
            return '<mspace width="0.17em"></mspace>'
        if core.isalpha() or core in "∞∂⊤…":
            return f"<mi>{core}</mi>" if core.isalpha() else self.word(core)
        if core.isdigit():
            return self.digits(core)
        # A minus with no space after it is a sign, and no subtraction.
        prefix = ' form="prefix"' if text == "−" else ' lspace="0" rspace="0"' * (text in ":×")
        fixed = ' stretchy="false"' if core in "()[]|⌊⌋⌈⌉‖⟨⟩" else ""
        return f"<mo{prefix}{fixed}>{html.escape(core)}</mo>"

    def prose(self, text: str) -> str:
        return f"<mtext>{html.escape(text).replace(' ', '&#160;')}</mtext>"

    def word(self, text: str) -> str:
        return f'<mi mathvariant="normal">{html.escape(text).replace(" ", "&#160;")}</mi>'

    def fenced(self, inside: str, ends: str = "()") -> str:
        is_tall = "<mfrac" in inside or "<mtable" in inside
        left, right = (f"<mo>{x}</mo>" if is_tall else self.sign(x) for x in ends)
        return f"<mrow>{left}{inside}{right}</mrow>"

    def scripts(self, base: str, above: str, below: str) -> str:
        if above and not below and re.fullmatch("<msub>((?!<msub>).)*</msub>", base):
            return f"<msubsup>{base[6:-7]}<mrow>{above}</mrow></msubsup>"
        tag = "m" + "sub" * bool(below) + "sup" * bool(above)
        return _element(tag, *filter(None, (base, below, above))) if above or below else base

    def matrix(self, rows: Sequence[Sequence[str]], ends: str = "[]") -> str:
        body = "".join(f"<mtr>{''.join(_element('mtd', x) for x in row)}</mtr>" for row in rows)
        return self.fenced(f"<mtable>{body}</mtable>", ends).replace("<mo> </mo>", "")


def _element(tag: str, *parts: str) -> str:
    return f"<{tag}>{''.join(f'<mrow>{x}</mrow>' for x in parts)}</{tag}>"


PYTHON, TEXT, MATHML = Python(), Notation(), MathML()
LATEX, BROWSER_LATEX = Latex(), Latex(for_a_browser=True)
