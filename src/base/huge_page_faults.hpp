#pragma once

#include <atomic>
#include <chrono>

#include "base/bytes.hpp"

namespace wootz {

// The time that this thread has run. Unlike the time of day, it leaves out what other processes do meanwhile.
std::chrono::nanoseconds thread_time();

// To get a huge page's worth of new memory takes longer than this only where the system is slow to supply it.
inline constexpr std::chrono::microseconds slow_huge_page = std::chrono::milliseconds(2);

// Faults in new memory from Bytes::allocate(), in huge pages for as long as the system supplies them quickly.
// One takes about 0.1 ms. It takes 5 ms or more where the kernel must compact memory, or where a virtual
// machine has given its free huge pages back to its host, and small pages are then several times quicker.
class HugePageFaults {
 public:
  static constexpr int slow_faults_allowed = 3;  // A thread may just have been interrupted.

  explicit HugePageFaults(Bytes memory, std::chrono::microseconds slow = slow_huge_page)
      : memory_(std::move(memory)), slow_(slow) {}
  HugePageFaults(const HugePageFaults&) = delete;
  HugePageFaults& operator=(const HugePageFaults&) = delete;
  // Lets the kernel merge any small pages in the background.
  ~HugePageFaults();

  // Overwrites the byte at this offset. Any thread may call it.
  void touch(size_t offset);

 private:
  Bytes memory_;
  std::chrono::microseconds slow_;
  std::atomic<int> slow_faults_ = 0;
};

}  // namespace wootz
