"""The benchmark of language models, and the GGUF files that it and the tests use."""
