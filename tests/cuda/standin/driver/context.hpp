#pragma once

#include <optional>
#include <vector>

#include "driver/call.hpp"
#include "driver/memory.hpp"

namespace standin {

class Stream;

// A device's primary context. When its last user releases it, a new one takes its place.
struct Context {
  CUdevice device = 0;
  int users = 0;
  Memory memory;
  std::vector<std::shared_ptr<Stream>> streams;  // The legacy stream, the per-thread one, then those created.
  std::optional<Failure> fault;                  // Once set, every call fails with it.
};

// The context at the top of this thread's stack, which must be fit for use.
Context& current_context();

// Requires that an object that belongs to this context may be used now.
void require_current(const Context& owner);

// Requires cuInit, and a device of this number.
void require_device(CUdevice device);

}  // namespace standin
