#pragma once

#include <cstdint>
#include <istream>
#include <string_view>

#include "runtime/model.hpp"

// Linux grants any amount of memory and then kills the process that uses it, so a large model asks first.

namespace wootz::llm {

// In bytes: the least that the machine, the control group and the process's limits leave.
uint64_t available_memory();
// The control groups' part of that. The arguments are those of for_each_control_group.
uint64_t available_in_control_groups(std::istream& membership, std::string_view root);
// These throw an Error that says what would help.
void require_memory_for_weights(uint64_t bytes, uint64_t available);
void require_memory_for_cache(uint64_t bytes, uint64_t available_beside_weights, int64_t context);

// The bytes of the KV cache that no GPU holds.
uint64_t cache_bytes_on_host(const runtime::Model& model);

}  // namespace wootz::llm
