#pragma once

#include <flatbuffers/flatbuffers.h>

#include "base/failure.hpp"

namespace wootz::runtime {

// For a list whose elements may have eight bytes. FlatBuffers' verifier sees only that its length is aligned.
template <class Stored>
const flatbuffers::Vector<Stored>& aligned(const flatbuffers::Vector<Stored>* list) {
  if (list->size() > 0 &&
      reinterpret_cast<uintptr_t>(list->Data()) % alignof(std::remove_pointer_t<Stored>) != 0) {
    fail(Failure::Kind::damaged_package,
         "the package is damaged (a list is misaligned); copy or compile it again");
  }
  return *list;
}

}  // namespace wootz::runtime
