#pragma once

#include <nanobind/nanobind.h>

#include "language/engine/engine.hpp"

namespace wootz::python {

// Runs Python's signal handlers, which may throw. The GIL can take milliseconds to get, so it does so seldom.
language::Poll signal_check();

// What Python calls a Generation. It keeps what has been read. Its methods are called with the GIL.
class ReplyReader {
 public:
  explicit ReplyReader(language::Generation generation);

  // Reads all of them, none of which has been read or closed, to the end. Gives the replies of one after
  // another.
  static std::vector<Reply> read_together(const std::vector<ReplyReader*>& readers);

  // wootz.ReplyStream sees to it that nothing calls next() or close() meanwhile.
  std::optional<Reply> next();
  void close() { generation_.reset(); }
  size_t choices() const { return so_far_.size(); }
  const Reply& so_far(size_t choice) const { return so_far_.at(choice); }

 private:
  std::vector<Reply> so_far_;
  std::optional<language::Generation> generation_;
};

void define_replies(nanobind::module_& module);

}  // namespace wootz::python
