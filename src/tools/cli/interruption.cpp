#include "tools/cli/interruption.hpp"

#include <atomic>
#include <csignal>

namespace wootz::cli {
namespace {

std::atomic<language::Decoder*> interruptible;

}  // namespace

Interruption::Interruption(language::Decoder& decoder) {
  decoder.withdraw_cancel();  // One that came too late for the last reply.
  interruptible = &decoder;
  earlier_handler_ = std::signal(SIGINT, [](int) { interruptible.load()->cancel(); });
}

Interruption::~Interruption() { std::signal(SIGINT, earlier_handler_); }

}  // namespace wootz::cli
