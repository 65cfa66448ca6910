"""Mathematics and short documents, as terminal text, LaTeX, Markdown and HTML."""
