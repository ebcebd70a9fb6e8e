#pragma once

#include <chrono>
#include <cstddef>

// What the server refuses. docs/guides/serving.md lists them.

namespace wootz::limits {

inline constexpr size_t http_head_bytes = size_t{32} << 10;
inline constexpr size_t http_body_bytes = size_t{8} << 20;

// A parsed value takes far more memory than its text, so the size of the body is not bound enough.
inline constexpr size_t request_values = size_t{1} << 20;
inline constexpr size_t request_nesting = 64;
// A schema, a grammar, a regular expression, or all tools together.
inline constexpr size_t request_schema_bytes = size_t{256} << 10;
inline constexpr size_t request_messages = 4096;
// Each result of a call gets a copy of its function's name.
inline constexpr size_t request_function_name_bytes = 256;
// The prompts of a request, times `n`.
inline constexpr int request_choices = 128;
inline constexpr int request_top_logprobs = 20;
// Each choice has a copy of these, and goes through them within the engine's step, which all requests wait
// for.
inline constexpr size_t request_logit_biases = 4096;
inline constexpr size_t request_stops = 64;
inline constexpr size_t request_stop_bytes = 256;
// The texts or documents of a request to embed or rerank, and all their tokens. Both are OpenAI's.
inline constexpr size_t request_embedded_texts = 2048;
inline constexpr size_t request_embedded_tokens = 300'000;

// The current model, and replaced ones that requests still use. A reload waits for room, so that slow clients
// cannot fill the memory with old models.
inline constexpr size_t loaded_models = 4;

}  // namespace wootz::limits

namespace wootz::serve {

// The limits that depend on the machine and its clients.
struct Capacity {
  size_t requests = 256;  // For replies, whether running or queued.
  size_t connections = 512;
  // For a whole request to arrive, for a client to take more of a response, and between requests.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
};

}  // namespace wootz::serve
