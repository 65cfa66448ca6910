"""From the graph to code: printers, the compiler and its cache, and standalone export."""
