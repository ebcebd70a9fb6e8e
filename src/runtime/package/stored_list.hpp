#pragma once

#include <flatbuffers/flatbuffers.h>

#include <string_view>

namespace wootz::runtime {

// Throws the Failure of a damaged package. `fault` is a clause: "a segment is missing".
[[noreturn]] void fail_damaged(std::string_view fault);

// For a list whose elements may have eight bytes. FlatBuffers' verifier sees only that its length is aligned.
template <class Stored>
const flatbuffers::Vector<Stored>& checked_list(const flatbuffers::Vector<Stored>* list) {
  if (list->size() > 0 &&
      reinterpret_cast<uintptr_t>(list->Data()) % alignof(std::remove_pointer_t<Stored>) != 0) {
    fail_damaged("a list is misaligned");
  }
  return *list;
}

template <class Items, class Convert>
auto each(const Items& items, const Convert& convert) {
  std::vector<decltype(convert(*items.begin()))> converted;
  converted.reserve(items.size());
  for (const auto& item : items) converted.push_back(convert(item));
  return converted;
}

}  // namespace wootz::runtime
