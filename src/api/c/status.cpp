#include "api/c/status.hpp"

#include <algorithm>
#include <array>

#include "runtime/context.hpp"

namespace wootz::capi {
namespace {

// Of a fixed size, so that reporting needs no memory and a thread's end runs none of our code.
thread_local std::array<char, 4096> message = {};

wootz_status report(wootz_status status, std::string_view text) {
  size_t length = std::min(text.size(), message.size() - 1);
  const auto continues_character = [](char byte) {
    return (static_cast<unsigned char>(byte) & 0xc0) == 0x80;
  };
  while (length > 0 && length < text.size() && continues_character(text[length])) --length;
  message[text.copy(message.data(), length)] = '\0';
  return status;
}

wootz_status status_of(Failure::Kind kind) {
  switch (kind) {
    case Failure::Kind::bad_call: return WOOTZ_BAD_CALL;
    case Failure::Kind::cancelled: return WOOTZ_CANCELLED;
    case Failure::Kind::out_of_memory: return WOOTZ_OUT_OF_MEMORY;
    case Failure::Kind::unreadable_file: return WOOTZ_UNREADABLE_PACKAGE;
    case Failure::Kind::damaged_package: return WOOTZ_DAMAGED_PACKAGE;
    case Failure::Kind::newer_package: return WOOTZ_NEWER_PACKAGE;
    case Failure::Kind::foreign_package: return WOOTZ_FOREIGN_PACKAGE;
    case Failure::Kind::system: return WOOTZ_SYSTEM_ERROR;
    case Failure::Kind::device: return WOOTZ_DEVICE_ERROR;
    case Failure::Kind::torn_state: return WOOTZ_TORN_STATE;
    case Failure::Kind::internal: break;
  }
  return WOOTZ_INTERNAL_ERROR;
}

}  // namespace

wootz_status report_exception(wootz_status plain) noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    return report(status_of(failure.kind()), failure.what());
  } catch (const runtime::CheckFailure& failure) {
    return report(WOOTZ_CHECK_FAILED, failure.what());
  } catch (const Error& error) {
    return report(plain, error.what());
  } catch (const std::bad_alloc&) {
    return report(WOOTZ_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return report(WOOTZ_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(WOOTZ_INTERNAL_ERROR, "an unknown exception was thrown");
  }
}

}  // namespace wootz::capi

const char* wootz_error_message() { return wootz::capi::message.data(); }
