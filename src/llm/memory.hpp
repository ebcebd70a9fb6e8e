#pragma once

#include <cstdint>
#include <istream>
#include <string_view>

// Linux grants any amount of memory and then kills the process that uses it, so a large model asks first.

namespace wootz::llm {

// In bytes: the least that the machine, the control group and the process's limits leave.
uint64_t available_memory();
// The control groups' part of that. The arguments are those of for_each_control_group.
uint64_t available_in_control_groups(std::istream& membership, std::string_view root);
// Throws an Error that says what would help.
void require_memory(uint64_t weight_bytes, uint64_t cache_bytes, uint64_t available, int64_t context);

}  // namespace wootz::llm
