#pragma once

#include <nanobind/nanobind.h>

#include "shared_generator.hpp"

namespace wootz::python {

// What Python calls a Generation. It keeps what has been read. Its methods are called with the GIL.
class ReplyReader {
 public:
  ReplyReader(std::shared_ptr<SharedGenerator> generator, language::Generation generation);
  ReplyReader(ReplyReader&&) = default;
  ~ReplyReader() { close(); }

  // Reads them all to the end, and gives the replies of one after another. They are of one model, and none
  // has been read or closed.
  static std::vector<Reply> read_together(const std::vector<ReplyReader*>& readers);

  // wootz.ReplyStream sees to it that nothing calls next() or close() meanwhile.
  std::optional<Reply> next();
  void close();
  size_t choices() const { return so_far_.size(); }
  const Reply& so_far(size_t choice) const { return so_far_.at(choice); }

 private:
  std::shared_ptr<SharedGenerator> generator_;  // Null once it is closed.
  std::vector<Reply> so_far_;
  std::unique_ptr<language::Generation> generation_;  // Null once it is closed.
};

void define_replies(nanobind::module_& module);

}  // namespace wootz::python
