"""Terms as NumPy (`code`), and as `mathematics` in text, LaTeX and MathML (`notations`)."""
