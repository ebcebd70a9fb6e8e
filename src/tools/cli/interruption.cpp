#include "tools/cli/interruption.hpp"

#include <atomic>
#include <csignal>

#include "base/failure.hpp"

namespace wootz::cli {
namespace {

std::atomic<bool> interrupted;

}  // namespace

Interruption::Interruption() : earlier_handler_(std::signal(SIGINT, [](int) { interrupted = true; })) {}

Interruption::~Interruption() {
  std::signal(SIGINT, earlier_handler_);
  interrupted = false;
}

void Interruption::poll() {
  if (interrupted) fail(Failure::Kind::cancelled, "interrupted");
}

}  // namespace wootz::cli
