#pragma once

#include <vector>

#include "base/small_vector.hpp"

namespace wootz {

template <class T>
std::vector<T> joined(std::vector<T> head, const std::vector<T>& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

template <class T, uint32_t count>
SmallVector<T, count> joined(SmallVector<T, count> head, const SmallVector<T, count>& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

}  // namespace wootz
