#pragma once

#include <vector>

#include "driver/grid.hpp"

namespace standin {

// The shared memory of the block that runs while this lives. It starts as garbage.
class SharedMemory {
 public:
  explicit SharedMemory(const Grid& grid);
  SharedMemory(const SharedMemory&) = delete;
  ~SharedMemory();

  // Every thread declares each static variable that it comes to.
  void declare(void* variable, size_t bytes);

  // Throws if the block wrote past its dynamic shared memory.
  void check_margin() const;

 private:
  const Grid& grid_;
  std::vector<void*> variables_;
  size_t static_bytes_ = 0;
};

}  // namespace standin
