#pragma once

#include <cstdint>
#include <istream>
#include <string_view>

// Linux grants any amount of memory and then kills the process that uses it, so a large model asks first.

namespace wootz {

// In bytes: the least that the machine, the control group and the process's limits leave.
uint64_t available_memory();
// The control groups' part of that. The arguments are those of for_each_control_group.
uint64_t available_in_control_groups(std::istream& membership, std::string_view root);

inline double gigabytes(uint64_t bytes) { return static_cast<double>(bytes) / 1e9; }

}  // namespace wootz
