#pragma once

#include <cstdint>

#include "runtime/model.hpp"

namespace wootz::llm {

// These throw an Error that says what would help.
void require_memory_for_weights(uint64_t bytes, uint64_t available);
void require_memory_for_cache(uint64_t bytes, uint64_t available_beside_weights, int64_t context);

// The bytes of one sequence's KV cache that no GPU holds.
uint64_t cache_bytes_on_host(const runtime::Model& model);

}  // namespace wootz::llm
