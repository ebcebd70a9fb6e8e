#pragma once

#include <string>

#include "wootz/error.hpp"

namespace wootz::test {

// What the Error that `action` throws says.
template <class Action>
std::string error_message(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace wootz::test
