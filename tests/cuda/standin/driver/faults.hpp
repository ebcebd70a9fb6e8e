#pragma once

#include <csignal>

namespace standin {

// While it lives, what would crash this thread faults the running grid.
class FaultHandlers {
 public:
  FaultHandlers();
  FaultHandlers(const FaultHandlers&) = delete;
  ~FaultHandlers();

 private:
  stack_t earlier_stack_{};
};

}  // namespace standin
