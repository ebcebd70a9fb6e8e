#pragma once

#include <vector>

namespace wootz {

template <class T>
std::vector<T> joined(std::vector<T> head, const std::vector<T>& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

}  // namespace wootz
