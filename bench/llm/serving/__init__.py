"""The benchmarks of many sequences, the server, speculation and grammars."""
