#include "base/huge_page_faults.hpp"

#include <sys/mman.h>

#include <ctime>

namespace wootz {

std::chrono::nanoseconds thread_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

HugePageFaults::~HugePageFaults() {
  if (slow_faults_ > slow_faults_allowed) madvise(memory_.mutable_data(), memory_.size(), MADV_HUGEPAGE);
}

void HugePageFaults::touch(size_t offset) {
  const std::chrono::nanoseconds start = thread_time();
  *static_cast<volatile std::byte*>(memory_.mutable_data() + offset) = {};
  if (thread_time() - start >= slow_ && slow_faults_++ == slow_faults_allowed)
    madvise(memory_.mutable_data(), memory_.size(), MADV_NOHUGEPAGE);
}

}  // namespace wootz
