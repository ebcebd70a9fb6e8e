#pragma once

#include <vector>

namespace wootz::trace {

template <class T>
[[gnu::noinline, gnu::cold]] void make_room(std::vector<T>& list) {
  list.reserve(2 * list.size() + 8);
}

// emplace_back, for a list that keeps its memory from one call to the next. Inline code to grow the list
// would cost the common case several times its own instructions, in saving registers.
template <class T, class... Arguments>
[[gnu::always_inline]] inline T& push(std::vector<T>& list, Arguments... arguments) {
  if (list.data() + list.size() == list.data() + list.capacity()) make_room(list);
  if (list.data() + list.size() == list.data() + list.capacity()) __builtin_unreachable();
  return list.emplace_back(arguments...);
}

}  // namespace wootz::trace
