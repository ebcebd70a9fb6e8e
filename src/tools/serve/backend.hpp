#pragma once

#include <atomic>

#include "tools/serve/models.hpp"
#include "tools/serve/refusal.hpp"
#include "tools/serve/workers.hpp"

namespace wootz::serve {

// After a request or a response of more bytes, a worker gives its free memory back, or each would keep what
// its largest took.
inline constexpr size_t large_bytes = size_t{1} << 20;

// What the requests share.
struct Backend {
  // Is told, on the I/O thread, of a failure that is not the client's fault. It is given none of a request.
  std::function<void(std::string_view message)> log_failure;
  ServerMetrics metrics = {};
  std::atomic<size_t> open_requests = 0;
  // They parse, tokenise and compile grammars. Several, so that a large request does not hold up small ones,
  // and few, since each may take a hundred megabytes.
  Workers workers{4};
  // Last, so that it ends first: a packer hands requests to the workers, and waits for them to let go.
  Models models;

  // On the I/O thread.
  void count_refusal(const Refusal& refusal);
};

// The exception in flight, for a client. An Error that has no kind gets `status`.
Refusal current_refusal(int status);

}  // namespace wootz::serve
