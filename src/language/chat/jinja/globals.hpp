#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "language/chat/jinja/object.hpp"

namespace wootz::jinja {

// The functions that every template can name, for one rendering. They borrow this object.
class Globals {
 public:
  explicit Globals(std::chrono::system_clock::time_point now);
  ~Globals();
  Globals(const Globals&) = delete;
  Globals& operator=(const Globals&) = delete;

  const Value* find(std::string_view name) const { return functions_.find(name); }

 private:
  Value make_namespace(const Arguments& arguments);

  Dict functions_;
  // Namespaces can form cycles, and chains of any length. While all are held here, destroying or emptying
  // one destroys no other.
  std::vector<std::shared_ptr<Namespace>> namespaces_;
  size_t next_sweep_ = 64;
};

}  // namespace wootz::jinja
