#pragma once

#include <chrono>

#include "language/chat/jinja/syntax.hpp"

namespace wootz::jinja {

// Runs a template whose names are resolved, under the thread's Budget. Throws an Error with the line.
Text interpret(const Node& root, const Dict& variables, std::chrono::system_clock::time_point now);

}  // namespace wootz::jinja
