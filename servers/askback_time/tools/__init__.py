"""The tools. Each is a plain function of a `Request`, and its docstring is what the model reads.

Every word of those costs the model context. A tool imports what is slow to load when it is called.
"""
